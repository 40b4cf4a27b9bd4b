# Generated from src/shims/gdb.py.in by `irdump shim gdb --script`. Do not edit.
"""MLIR pretty-printers and the `mlir` commands for gdb: `source mlir-gdb.py`.

gdb runs all scripts in one namespace, so every name here starts with `irdump`.
"""

from __future__ import annotations

import collections.abc
import importlib.machinery
import os
import re
import sys
import time
import types
import typing

import gdb

IRDUMP_INTERFACE = 3
IRDUMP_HELP = "Inspect MLIR by reading memory, without running the program."
IRDUMP_NOT_RUNNING = "a core cannot change; this needs a running program"
IRDUMP_COMMANDS = {
    "where": [
        "Show the pass, pattern and op of the selected thread.",
        "Usage: mlir where",
    ],
    "list": [
        "Show the IR around an op, by default the one of `mlir where`.",
        "Usage: mlir list [EXPR]",
        "Its %values and ^blocks can then be used as EXPR.",
    ],
    "diff": [
        "Show what changed in an op's function since it was last listed or diffed.",
        "Usage: mlir diff [EXPR]",
    ],
    "verify": [
        "Run MLIR's verifier on an op, by default the function of `mlir where`.",
        "Usage: mlir verify [EXPR]",
        "It runs in a confined copy of the program's memory.",
    ],
    "break": [
        "Set a breakpoint on one of MLIR's events.",
        "Usage: mlir break pass|pattern|create|erase NAME | error [at FILE:LINE] [in @SYMBOL]",
        "  pass NAME     Where the pass with this flag or class begins.",
        "  pattern NAME  Where the pattern of this class is tried.",
        "  create OP     Where an op of this name has been created.",
        "  erase OP      Where one is about to be erased.",
        "  error         Where an error is reported.",
        "`at` is the op's location, and `in` a symbol around it.",
    ],
    "watch": [
        "Stop when an op is changed, moved or erased.",
        "Usage: mlir watch EXPR",
        "A change stops the program at once if its word has a debug register, and",
        "otherwise at MLIR's next event. Name a result to give its type the first one.",
    ],
    "dump": [
        "Print an op, block, region or any other handle in full.",
        "Usage: mlir dump [--locs] [--elide N] [--custom] [EXPR]",
        "EXPR is a handle, a 0x address, or a %value, ^block or @symbol; then any steps such",
        "as .operands[0] or .parent. Without it, all top-level ops are printed.",
        "  --locs     Print locations.",
        "  --elide N  Elide constants of more than N elements.",
        "  --custom   Use each dialect's own assembly form, as plain mlir-opt does.",
    ],
    "parents": [
        "List the ops around an op, value, block or region, innermost first.",
        "Usage: mlir parents EXPR",
    ],
    "uses": [
        "List the uses of a value, of an op's results, or of a block.",
        "Usage: mlir uses EXPR",
    ],
    "roots": [
        "List the top-level and detached ops.",
        "Usage: mlir roots",
        "This searches the whole heap.",
    ],
    "crash": [
        "Show why the program stopped, and each thread's pass, pattern and op.",
        "Usage: mlir crash",
    ],
    "check": [
        "Look for broken links and dangling values.",
        "Usage: mlir check [EXPR]",
        "With EXPR, only the root around it is checked.",
    ],
    "set": [
        "Change how MLIR is printed.",
        "Usage: mlir set form generic|custom | view text|storage | exec on|off | layouts FILE",
        "  form generic|custom  Print ops and values in MLIR's generic form, or as",
        "                     `mlir list` does.",
        "  view text|storage  Print handles as MLIR, or as the C++ objects behind them.",
        "  exec on|off        Whether a dialect's own printer may run, in a confined copy",
        "                     of the program's memory.",
        "  layouts FILE       Use a layout file, for an MLIR that irdump does not know.",
    ],
}

#: Start, end, permissions such as "rw", and the name of the file if any.
IrdumpRegion = tuple[int, int, str, str]
#: The id, the registers that were asked for, and the signal's number, code and address.
IrdumpThread = tuple[int, list["int | None"], "tuple[int, int, int] | None"]


def irdump_bytes(path: str) -> bytes:
    """Both debuggers decode paths as UTF-8, whatever the locale."""
    return path.encode(errors="surrogateescape")


def irdump_extension(script: str) -> types.ModuleType:
    """Loads the extension by its path, since a debugger's Python ignores virtualenvs."""
    here = os.path.dirname(os.path.realpath(script))
    checkout = os.path.dirname(here)
    places = [
        f"{here}/_irdump.abi3.so",
        f"{checkout}/target/release/libirdump.so",
        f"{checkout}/target/debug/libirdump.so",
    ]
    cure = f"run `cargo build --release` in {checkout}"
    path = os.environ.get("IRDUMP_EXTENSION") or next(filter(os.path.exists, places), None)
    if path is None:
        raise ImportError(f"its extension is not built; {cure}")
    loader = importlib.machinery.ExtensionFileLoader("_irdump", path)
    module = loader.create_module(importlib.machinery.ModuleSpec("_irdump", loader, origin=path))
    loader.exec_module(module)
    extension: types.ModuleType = getattr(module, "debugger", module)
    if getattr(extension, "INTERFACE", None) != IRDUMP_INTERFACE:
        raise ImportError(f"{path} is of another version than this script; {cure}")
    return extension


def irdump_shown(text: str, charset: collections.abc.Callable[[], str]) -> str:
    """gdb refuses text that its character set lacks."""
    return text if text.isascii() else text.encode(charset(), "backslashreplace").decode(charset())


class IrdumpType:
    """The questions that the extension asks about a C++ type."""

    def __init__(self, type: gdb.Type) -> None:
        self.type = type.strip_typedefs()

    def name(self) -> str:
        return self.type.name or ""

    def size(self) -> int | None:
        return self.type.sizeof or None

    def pointee(self) -> IrdumpType | None:
        return IrdumpType(self.type.target()) if self.type.code == gdb.TYPE_CODE_PTR else None

    def first_base(self) -> IrdumpType | None:
        fields = self.type.fields() if self.type.code == gdb.TYPE_CODE_STRUCT else []
        return next((IrdumpType(field.type) for field in fields if field.is_base_class), None)

    def template_argument(self, index: int) -> IrdumpType | None:
        try:
            argument = self.type.template_argument(index)
        except RuntimeError:
            return None
        return IrdumpType(argument) if isinstance(argument, gdb.Type) else None

    def member(self, name: str) -> tuple[int, IrdumpType] | None:
        fields = self.type.fields() if self.type.code == gdb.TYPE_CODE_STRUCT else []
        found = (it for it in fields if it.name == name and hasattr(it, "bitpos"))
        return next(((it.bitpos // 8, IrdumpType(it.type)) for it in found), None)


class IrdumpHost:
    """gdb as the extension sees it, and the function that finds a value's printer."""

    # What `info pretty-printer` and `disable pretty-printer` use.
    name = "mlir"
    enabled = True

    #: A child is an array that has this index alone, and holds the child's number.
    CHILD_INDEX = 0x4D4C4952
    DEBUG_REGISTERS = 4
    REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)

    def __init__(self, extension: types.ModuleType) -> None:
        self.extension = extension
        self.session = extension.Session(self)
        self.classes: dict[tuple[int, str | None], object] = {}
        self.word = gdb.Value(1 << 63).type
        self.arrays: dict[tuple[int, int], gdb.Type] = {}
        self.programs = self.stops = 0
        #: The handles of one word that were met at this stop, and the thread that was selected.
        self.shown: dict[tuple[object, int], IrdumpShown | None] = {}
        self.shown_in: gdb.InferiorThread | None = None
        #: Whether a breakpoint is being tested. gdb then still counts its thread as running.
        self.is_testing = False
        self.owners: dict[int, IrdumpBreakpoint] = {}
        self.arguments: tuple[str, ...] = ()
        self.stand_ins = IrdumpStandIns(self)
        gdb.events.exited.connect(self.on_exit)
        gdb.events.breakpoint_deleted.connect(self.on_delete)
        gdb.events.breakpoint_modified.connect(self.on_modify)
        for event in ("cont", "stop", "memory_changed", "inferior_call"):
            getattr(gdb.events, event).connect(self.on_memory_change)
        for event in ("new_objfile", "free_objfile", "clear_objfiles", "exited"):
            if hasattr(gdb.events, event):
                getattr(gdb.events, event).connect(self.on_program_change)

    def on_memory_change(self, _event: object) -> None:
        self.stops += 1
        self.shown.clear()
        self.session.leave_stop()

    def on_program_change(self, event: object) -> None:
        if self.stand_ins.is_loading:
            return
        self.programs += 1
        self.classes.clear()
        # Types belong to an architecture, which comes with the program.
        self.word, self.arrays, self.arguments = gdb.Value(1 << 63).type, {}, ()
        self.on_memory_change(event)

    def on_exit(self, _event: object) -> None:
        for owner in self.owners.values():
            while owner.helpers:
                if (helper := owner.helpers.popitem()[1]).is_valid():
                    helper.delete()
            if owner.is_watch and owner.is_valid():
                owner.delete()
        self.owners = {number: it for number, it in self.owners.items() if it.is_valid()}
        self.session.ended(list(self.owners))

    def on_delete(self, breakpoint: gdb.Breakpoint) -> None:
        if isinstance(breakpoint, IrdumpBreakpoint):
            breakpoint.disable_helpers()

    def on_modify(self, breakpoint: gdb.Breakpoint) -> None:
        for helper in getattr(breakpoint, "helpers", {}).values():
            if helper.is_valid() and helper.commands != breakpoint.commands:
                helper.commands = breakpoint.commands or ""

    def __call__(self, value: gdb.Value) -> IrdumpPrinter | IrdumpIncomplete | None:
        """gdb asks this about every value that it prints, so it does little."""
        try:
            type = value.type.strip_typedefs()
            code = type.code
            if code == gdb.TYPE_CODE_STRUCT:
                name = type.name
            elif code == gdb.TYPE_CODE_PTR:
                name = type.target().strip_typedefs().name
            elif code in self.REFERENCES:
                return self(value.referenced_value())
            elif code == gdb.TYPE_CODE_ARRAY and type.range()[0] == self.CHILD_INDEX:
                shown = self.accepted(self.session.child(int(value[self.CHILD_INDEX])))
                return IrdumpPrinter(self, shown) if shown else None
            else:
                return None
            if (code, name) not in self.classes:
                self.classes[code, name] = name and self.extension.classify(IrdumpType(type))
            handle_class = self.classes[code, name]
            shown = self.handle(handle_class, value, type) if handle_class else None
        except gdb.error:
            return None
        if shown:
            return IrdumpPrinter(self, shown)
        is_stand_in = code == gdb.TYPE_CODE_STRUCT and name in self.stand_ins.names
        return IrdumpIncomplete() if is_stand_in else None

    def handle(
        self, handle_class: typing.Any, value: gdb.Value, type: gdb.Type
    ) -> IrdumpShown | None:
        """Each `bt` and each of an IDE's views meets the same handles again."""
        if type.sizeof != 8 or handle_class.words != 1:
            return self.accepted(self.node(handle_class, value, type))
        thread, key = gdb.selected_thread(), (handle_class, int(value.cast(self.word)))
        if thread is not self.shown_in or not thread or thread.is_running():
            self.shown_in = thread
            self.shown.clear()
        if (known := self.shown.get(key)) and known.line:
            return known
        shown = self.shown[key] = self.accepted(handle_class.of_words(key[1:]))
        return shown

    def accepted(self, node: object) -> IrdumpShown | None:
        return IrdumpShown(node) if node and self.session.accepts(node) else None

    def any_node(self, value: gdb.Value) -> object:
        type = value.type.strip_typedefs()
        if type.code in self.REFERENCES:
            return self.any_node(value.referenced_value())
        is_scalar = type.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT)
        # A condition asks at every hit. Negative codes keep these apart from what is printed.
        key = (-type.code, str(type))
        if key not in self.classes:
            self.classes[key] = self.extension.classify_any(IrdumpType(type), is_scalar)
        return self.node(self.classes[key], value, type)

    def node(self, handle_class: typing.Any, value: gdb.Value, type: gdb.Type) -> object:
        if not handle_class:
            return None
        # Its own bytes come first: it may be in registers, or in the value history.
        needed, size = handle_class.words, type.sizeof
        if type.code != gdb.TYPE_CODE_STRUCT or (needed, size) == (1, 8):
            return handle_class.of_words([int(value.cast(self.word))])
        if 0 < needed <= size // 8:
            words = value.cast(self.array(0, size // 8 - 1))
            return handle_class.of_words([int(words[index]) for index in range(needed)])
        return None if value.address is None else handle_class.at(int(value.address))

    def child(self, number: int) -> gdb.Value:
        array = self.array(self.CHILD_INDEX, self.CHILD_INDEX)
        return gdb.Value(number.to_bytes(8, "little"), array)

    def array(self, first: int, last: int) -> gdb.Type:
        """gdb never frees a type that it makes."""
        if (first, last) not in self.arrays:
            self.arrays[first, last] = self.word.array(first, last)
        return self.arrays[first, last]

    @staticmethod
    def output(command: str) -> str:
        def unquoted(record: re.Match[str]) -> str:
            return record[1].encode().decode("unicode_escape").encode("latin-1").decode()

        try:
            text = gdb.execute(command, to_string=True)
        except gdb.error:
            return ""
        # Under MI, gdb 18 hands over some commands' output as MI records.
        return re.sub(r'(?m)^~"(.*)"\n', unquoted, text)

    # The rest is called by the extension.

    def moment(self) -> tuple[int, int | None, bool] | None:
        inferior, thread = gdb.selected_inferior(), gdb.selected_thread()
        if thread is None:
            return None
        # A breakpoint's condition is tested with no event before or after.
        may_run = not self.is_testing and gdb.parameter("non-stop")
        others_run = may_run and any(it.is_running() for it in inferior.threads())
        stop = None if others_run or self.is_testing or thread.is_running() else self.stops
        return hash((inferior.num, inferior.pid, self.programs)), stop, bool(others_run)

    def architecture(self) -> str:
        return str(gdb.selected_inferior().architecture().name())

    def interrupted(self) -> bool:
        return False

    def read(self, address: int, length: int) -> bytes:
        try:
            return bytes(gdb.selected_inferior().read_memory(address, length))
        except gdb.error:
            return b""

    def files(self) -> list[tuple[bytes, int]]:
        text = self.output("info files")
        # `Progspace.filename` fails on a name that is not in the locale's character set.
        program = "".join(re.findall(r"Local exec file:\s+`(.*)',", text))
        starts: dict[str, int] = {}
        for start, path in re.findall(r"(?m)^\s*(0x\w+) - 0x\w+ is \.\S+(?: in (.*))?$", text):
            starts.setdefault((path or program).removeprefix("target:"), int(start, 16))
        return [(irdump_bytes(path), start) for path, start in starts.items()]

    def regions(self) -> list[IrdumpRegion]:
        segment = r"(0x\w+)->(0x\w+) at \w+: load\w+ (.*)"
        in_core = [
            (start, end, "r" + "w" * ("READONLY" not in flags) + "x" * ("CODE" in flags), "")
            for start, end, flags in re.findall(segment, self.output("maint info sections"))
        ]
        mapping = r"(?m)^ *(0x\w+) +(0x\w+) +0x\w+ +0x\w+ *([r-][w-][x-])?[ps]? *(.*?) *$"
        found = in_core or re.findall(mapping, self.output("info proc mappings"))
        return [(int(a, 16), int(b, 16), mode or "rw", name) for a, b, mode, name in found]

    def register(self, name: str) -> int | None:
        try:
            return int(gdb.newest_frame().read_register(name).cast(self.word))
        except (gdb.error, ValueError):
            return None

    def signal(self) -> tuple[int, int, int] | None:
        try:
            info = gdb.parse_and_eval("$_siginfo")
            address = info["_sifields"]["_sigfault"]["si_addr"]
            return int(info["si_signo"]), int(info["si_code"]), int(address)
        except gdb.error:
            return None

    def threads(self, names: list[str]) -> list[IrdumpThread]:
        selected = gdb.selected_thread()
        if self.is_testing:
            return [(selected.ptid[1], list(map(self.register, names)), None)]
        if selected.is_running():
            return []
        frame, found = gdb.selected_frame(), []
        try:
            for thread in sorted(selected.inferior.threads(), key=lambda t: (t != selected, t.num)):
                if thread.is_running():
                    continue
                thread.switch()
                found.append((thread.ptid[1], list(map(self.register, names)), self.signal()))
        finally:
            selected.switch()
            frame.select()
        return found

    def selected_thread(self) -> int | None:
        thread = gdb.selected_thread()
        return int(thread.ptid[1]) if thread else None

    def frames(self, tid: int, limit: int) -> list[tuple[int, bool]]:
        selected, frame = gdb.selected_thread(), gdb.selected_frame()
        found: list[tuple[int, bool]] = []
        try:
            next(it for it in selected.inferior.threads() if it.ptid[1] == tid).switch()
            each = gdb.newest_frame()
            while each and len(found) < limit:
                found.append((each.pc(), each.type() == gdb.INLINE_FRAME))
                each = each.older()
        except gdb.error:
            pass
        finally:
            selected.switch()
            frame.select()
        return found

    def add_breakpoint(self, function: str) -> int:
        owner = IrdumpBreakpoint(self, function)
        self.owners[owner.number] = owner
        return int(owner.number)

    def add_watch(self, function: str) -> int:
        if getattr(getattr(gdb.selected_inferior(), "connection", None), "type", "") == "core":
            raise self.extension.CommandError(IRDUMP_NOT_RUNNING)
        number = self.add_breakpoint(function)
        self.owners[number].is_watch = True
        return number

    def add_helper(self, number: int, address: int, is_word: bool = False) -> None:
        owner = self.owners[number]
        if address not in owner.helpers:
            place = f"*(unsigned long *) {address:#x}" if is_word else f"*{address:#x}"
            owner.helpers[address] = IrdumpBreakpoint(self, place, owner, address, is_word)
            self.on_modify(owner)
        owner.helpers[address].enabled = True

    def watch_words(self, number: int, words: list[int]) -> int:
        helpers = self.owners[number].helpers
        for helper in helpers.values():
            helper.enabled = helper.enabled and not helper.is_word
        # gdb finds out that it has too few registers only when it resumes, and then refuses to.
        kinds = [gdb.BP_HARDWARE_WATCHPOINT, gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT]
        kinds.append(gdb.BP_HARDWARE_BREAKPOINT)
        ours = [it for owner in self.owners.values() for it in owner.helpers.values()]
        taken = sum(it.enabled and it.type in kinds for it in {*gdb.breakpoints(), *ours})
        free = self.DEBUG_REGISTERS - taken if gdb.parameter("can-use-hw-watchpoints") else 0
        for count, word in enumerate(words):
            if count < free:
                self.add_helper(number, word, is_word=True)
                # One in software would step through every instruction.
                helpers[word].enabled = helpers[word].type in kinds
            if count >= free or not helpers[word].enabled:
                return count
        return len(words)

    def end_watch(self, number: int) -> None:
        self.owners[number].enabled = False
        self.owners[number].disable_helpers()

    def argument(self, index: int) -> int:
        frame = gdb.newest_frame()
        if not self.arguments:
            self.arguments = ("rdi", "rsi") if "86" in frame.architecture().name() else ("x0", "x1")
        return int(frame.read_register(self.arguments[index])) % (1 << 64)

    def has_colour(self) -> bool:
        return os.isatty(1) and bool(gdb.parameter("style enabled"))

    def evaluate(self, expression: str) -> object:
        try:
            return self.any_node(gdb.parse_and_eval(expression))
        except gdb.error as error:
            raise self.extension.CommandError(str(error)) from None

    def write(self, text: str) -> None:
        gdb.write(irdump_shown(text, gdb.target_charset))

    def warn(self, line: str) -> None:
        gdb.write(irdump_shown(f"irdump: warning: {line}\n", gdb.target_charset), gdb.STDERR)


class IrdumpStandIns:
    """Gives gdb an empty definition of each handle class in scope that clang only declared.

    Without one, gdb says `<incomplete type>` and asks no printer.
    """

    #: A caller's symbols may be slow to read, and the user may never go there.
    SECONDS = 0.2

    def __init__(self, host: IrdumpHost) -> None:
        self.host = host
        self.names: set[str] = set()
        self.is_loading = False
        #: The pc and the stack pointer of the frames whose callers have been seen too.
        self.frames: set[tuple[int, int]] = set()
        self.folder: typing.Any = None
        gdb.events.stop.connect(self.update)
        gdb.events.before_prompt.connect(self.update)
        gdb.events.clear_objfiles.connect(self.forget)

    def forget(self, _event: object) -> None:
        self.names.clear()
        self.frames.clear()

    def update(self, _event: object = None) -> None:
        try:
            selected = gdb.selected_frame()
            if wanted := {name for it in self.walk(selected) for name in self.declared(it)}:
                self.load(wanted)
                selected.select()
        except (gdb.error, OSError):
            pass

    def walk(self, frame: gdb.Frame | None) -> collections.abc.Iterator[gdb.Frame]:
        """From there outwards, as far as there is anything new. g++ defines these classes."""
        deadline, met = time.monotonic() + self.SECONDS, set()
        while frame and time.monotonic() < deadline:
            key, symtab = (frame.pc(), int(frame.read_register("sp"))), frame.find_sal().symtab
            if key in self.frames or (symtab and (symtab.producer or "").startswith("GNU C++")):
                break
            if symtab:
                yield frame
            met.add(key)
            frame = frame.older()
        self.frames |= met

    def declared(self, frame: gdb.Frame) -> collections.abc.Iterator[str]:
        try:
            block: gdb.Block | None = frame.block()
        except RuntimeError:
            return
        while block and not block.is_static:
            for symbol in block:
                if not (symbol.type and (symbol.is_variable or symbol.is_argument)):
                    continue
                type = symbol.type.strip_typedefs()
                if type.code in (gdb.TYPE_CODE_PTR, *IrdumpHost.REFERENCES):
                    type = type.target().strip_typedefs()
                name = type.name if type.code == gdb.TYPE_CODE_STRUCT and not type.sizeof else None
                is_new = name not in self.names
                if name and is_new and self.host.extension.classify(IrdumpType(type)):
                    yield name
            block = block.superblock

    def load(self, names: set[str]) -> None:
        import tempfile  # Slow, and seldom needed.

        self.names |= names
        self.folder = self.folder or tempfile.TemporaryDirectory(prefix="irdump-")
        handle, path = tempfile.mkstemp(dir=self.folder.name)
        with open(handle, "wb") as file:
            file.write(self.host.extension.stand_ins(list(names), "86" in self.host.architecture()))
        self.is_loading = True
        try:
            gdb.execute(f'add-symbol-file -readnow "{path}"', to_string=True)
        finally:
            self.is_loading = False


class IrdumpIncomplete:
    """What gdb would have said of a value that has only a stand-in, and is no handle."""

    def to_string(self) -> str:
        return "<incomplete type>"


class IrdumpBreakpoint(gdb.Breakpoint):
    """One on an event of MLIR or on an op, or the helper of such a one at an address."""

    enabled: bool

    def __init__(
        self,
        host: IrdumpHost,
        place: str,
        owner: IrdumpBreakpoint | None = None,
        address: int | None = None,
        is_word: bool = False,
    ) -> None:
        if is_word:
            super().__init__(place, gdb.BP_WATCHPOINT, gdb.WP_WRITE, internal=True)
        else:
            super().__init__(place, internal=owner is not None, qualified=True)
        self.host, self.owner, self.address, self.is_word = host, owner or self, address, is_word
        self.helpers: dict[int, IrdumpBreakpoint] = {}
        self.is_watch = False

    def disable_helpers(self) -> None:
        """gdb cannot bear it if they are deleted while it tests or deletes a breakpoint."""
        for helper in self.helpers.values():
            if helper.is_valid():
                helper.enabled = False

    def stop(self) -> bool:
        host, owner = self.host, self.owner
        if not (owner.is_valid() and owner.enabled):
            return False
        host.is_testing = True
        try:
            stops, is_useless = host.session.hit(owner.number, self.address)
        finally:
            host.is_testing = False
        if is_useless and owner is not self:
            self.enabled = False
        elif is_useless:
            for location in getattr(self, "locations", []):
                if location.address == gdb.newest_frame().pc():
                    location.enabled = False
        if stops and owner is not self and owner.ignore_count:
            owner.ignore_count -= 1
            return False
        return bool(stops)


class IrdumpShown:
    """A value that gets a printer, and its line of the text view once that is known."""

    __slots__ = ("line", "node")

    def __init__(self, node: object) -> None:
        self.node, self.line = node, ""


class IrdumpPrinter:
    """Prints one value as a line, and gives an IDE its children.

    gdb would print the children too, and theirs, without end. It only ever prints by asking
    for the hint and then the text, so after that there are none.
    """

    _is_hinted = _is_printed = _has_text = False
    _children: list[tuple[str, int]] | None = None

    def __init__(self, host: IrdumpHost, shown: IrdumpShown) -> None:
        self._host, self._shown, self._stop = host, shown, host.stops

    def display_hint(self) -> None:
        self._is_hinted = True

    def to_string(self) -> str:
        self._is_printed = self._is_hinted and self._children is None
        self._has_text = True
        # An IDE keeps a printer from stop to stop.
        shown, session, is_current = self._shown, self._host.session, self._stop == self._host.stops
        if shown.line and is_current:
            return shown.line
        pretty = self._is_printed and session.shows_storage and gdb.parameter("print pretty")
        text = session.summary(shown.node, pretty)
        if text.isascii() and not session.shows_storage and session.is_settled:
            shown.line = text
        return irdump_shown(text, gdb.target_charset)

    @property
    def children(self) -> collections.abc.Callable[[], list[tuple[str, gdb.Value]]]:
        if self._is_printed:
            raise AttributeError("children")
        # libstdc++'s printer for std::optional would adopt them, and gdb would print them all.
        caller = sys._getframe().f_back
        if caller and caller.f_globals.get("__name__", "").startswith("libstdcxx"):
            raise AttributeError("children")
        if self._children is None:
            self._children = self._host.session.children(self._shown.node)
        if not self._children:
            raise AttributeError("children")
        children = self._children
        # Older gdb/MI shows `{...}` for whatever has children, and never asks for the text.
        if not self._has_text and (leaf := self._host.session.leaf(self._shown.node)) is not None:
            children = [("text", leaf), *children]
        return lambda: [(name, self._host.child(number)) for name, number in children]


class IrdumpPrefix(gdb.Command):
    __doc__ = IRDUMP_HELP

    def __init__(self) -> None:
        super().__init__("mlir", gdb.COMMAND_DATA, gdb.COMPLETE_NONE, True)

    def invoke(self, arguments: str, _from_tty: bool) -> None:
        if arguments:
            raise gdb.GdbError(f'Undefined mlir command: "{arguments}".  Try "help mlir".')
        gdb.execute("help mlir")


class IrdumpCommand(gdb.Command):
    def __init__(self, host: IrdumpHost, name: str, help: list[str]) -> None:
        self.host, self.command, self.__doc__ = host, name, "\n".join(help)
        super().__init__(f"mlir {name}", gdb.COMMAND_DATA)

    def invoke(self, arguments: str, _from_tty: bool) -> None:
        self.dont_repeat()
        self.host.shown.clear()
        try:
            self.host.session.run(self.command, arguments)
        except self.host.extension.CommandError as error:
            raise gdb.GdbError(str(error)) from None

    def complete(self, text: str, word: str | None) -> object:
        kind, words = self.host.extension.complete(self.command, text)
        if self.command == "break":
            words += self.host.session.complete_event(text)
        if kind != "words":
            return gdb.COMPLETE_FILENAME if kind == "file" else gdb.COMPLETE_EXPRESSION
        # gdb's word may start later than ours.
        return [each[len(text.rpartition(" ")[2]) - len(word or "") :] for each in words]


class IrdumpFunction(gdb.Function):
    def __init__(self, host: IrdumpHost, name: str, method: str, help: str) -> None:
        self.host, self.method, self.__doc__ = host, getattr(host.session, method), help
        super().__init__(name)

    def invoke(self, *values: gdb.Value) -> str:
        node = self.host.any_node(values[0]) if len(values) == 1 else None
        if node is None:
            raise gdb.GdbError(self.__doc__)
        return irdump_shown(self.method(node), gdb.target_charset)


def irdump_register() -> None:
    if any(type(printer).__name__ == "IrdumpHost" for printer in gdb.pretty_printers):
        return
    try:
        host = IrdumpHost(irdump_extension(__file__))
    except ImportError as error:
        gdb.write(f"irdump is not loaded: {error}\n", gdb.STDERR)
        return
    # Last, so that LLVM's own printers keep their containers.
    gdb.pretty_printers.append(host)
    host.stand_ins.update()
    IrdumpPrefix()
    for name, help in IRDUMP_COMMANDS.items():
        IrdumpCommand(host, name, help)
    IrdumpFunction(host, "mlir_name", "op_name", "$mlir_name(OP) is the name of an MLIR op.")
    IrdumpFunction(host, "mlir_loc", "location", "$mlir_loc(OP) is the location of an MLIR op.")


irdump_register()
