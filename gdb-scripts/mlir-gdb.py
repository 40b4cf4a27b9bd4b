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
import types
import typing
from time import monotonic as irdump_now

import gdb

IRDUMP_INTERFACE = 4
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
        "  pattern NAME  Where the pattern of this class or debug name is tried.",
        "  create OP     Where an op of this name has been created.",
        "  erase OP      Where one is about to be erased or destroyed.",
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
        "Usage: mlir dump [--locs] [--elide N] [--generic|--custom] [EXPR]",
        "EXPR is a handle, a 0x address, or a %value, ^block or @symbol; then any steps such",
        "as .operands[0] or .parent. Without it, all top-level ops are printed.",
        "  --locs     Print locations.",
        "  --elide N  Elide constants of more than N elements.",
        "  --generic  Use MLIR's generic form, whatever `mlir set form` says.",
        "  --custom   Use each dialect's own assembly form, likewise.",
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
        "                     `mlir list` does, which is the default.",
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


def irdump_extension() -> types.ModuleType:
    """Loads the extension by its path, since a debugger's Python ignores virtualenvs."""
    # `__file__` names the outer file if one of Python sources this, and the code has no name if
    # that compiled our text itself.
    names = [irdump_extension.__code__.co_filename, globals().get("__file__", "")]
    script = next(filter(os.path.isfile, names), "")
    here = os.path.dirname(os.path.realpath(script))
    checkout = os.path.dirname(here)
    places = [
        f"{here}/_irdump.abi3.so",
        f"{checkout}/target/release/libirdump.so",
        f"{checkout}/target/debug/libirdump.so",
    ]
    cure = f"run `cargo build --release` in {checkout}"
    path = os.environ.get("IRDUMP_EXTENSION") or next(filter(os.path.exists, places), None)
    if path is None and not script:
        raise ImportError("its script does not know its own path; set IRDUMP_EXTENSION")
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


def irdump_remote_file(connection: typing.Any, path: str) -> bytes:
    """Through the remote protocol. Raises ValueError if the other side cannot."""
    handle = int(connection.send_packet(f"vFile:open:{path.encode().hex()},0,0")[1:], 16)
    text = b""
    while True:
        reply = connection.send_packet(f"vFile:pread:{handle:x},4000,{len(text):x}")
        if not (part := reply.partition(b";")[2]):
            break
        text += re.sub(rb"(?s)}(.)", lambda escape: bytes([escape[1][0] ^ 0x20]), part)
    connection.send_packet(f"vFile:close:{handle:x}")
    return text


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


class IrdumpBreakpoint(gdb.Breakpoint):
    """What the user sees of `mlir break` or `mlir watch`. Its helpers have the addresses."""

    enabled: bool

    def __init__(self, description: str, is_watch: bool) -> None:
        super().__init__(function=re.sub("[\"']", "", description), qualified=True)
        self.is_watch = is_watch
        self.helpers: dict[int, IrdumpHelper] = {}
        #: Those of the helpers that are to be enabled while this is.
        self.wanted: set[int] = set()
        #: How many events were ignored that `ignore_count` does not show yet.
        self.ignored = 0

    def stop(self) -> bool:
        """Never called. With it, gdb refuses a condition, which would never be tested."""
        return False

    def pass_on(self, is_enabled: bool, commands: str | None) -> None:
        for address, helper in self.helpers.items():
            for each in helper.parts():
                if each.enabled != (is_enabled and address in self.wanted):
                    each.enabled = not each.enabled
            if helper.is_valid() and helper.commands != commands:
                helper.commands = commands or ""

    def drop_helpers(self) -> None:
        helpers, self.helpers, self.wanted = self.helpers, {}, set()
        for helper in helpers.values():
            for each in helper.parts():
                each.delete()


class IrdumpHelper(gdb.Breakpoint):
    """A hidden breakpoint at an instruction, or a watchpoint on a word."""

    def __init__(
        self, host: IrdumpBreakpoints, owner: IrdumpBreakpoint, address: int, is_word: bool
    ) -> None:
        self.pause: gdb.Breakpoint | None = None
        self.host, self.owner, self.address, self.is_word = host, owner, address, is_word
        if is_word:
            word = f"*(unsigned long *) {address:#x}"
            super().__init__(word, gdb.BP_WATCHPOINT, gdb.WP_WRITE, internal=True)
        else:
            super().__init__(f"*{address:#x}", internal=True)
            # Tested right after this one. It stops silently, and without the user's commands.
            self.pause = gdb.Breakpoint(f"*{address:#x}", internal=True)
            self.pause.condition = "$_irdump_pauses"
            self.pause.commands = "silent\nif $_irdump_runs_on()\ncontinue\nend"

    def parts(self) -> list[gdb.Breakpoint]:
        return [it for it in (self, self.pause) if it and it.is_valid()]

    def stop(self) -> bool:
        return self.host.test(self)


class IrdumpRunsOn(gdb.Function):
    """$_irdump_runs_on() is for irdump's own use."""

    def __init__(self, host: IrdumpBreakpoints) -> None:
        self.host = host
        super().__init__("_irdump_runs_on")

    def invoke(self) -> int:
        return int(self.host.runs_on())


class IrdumpBreakpoints:
    """The part of the host that keeps breakpoints.

    gdb forbids any change to a breakpoint while it tests one, so changes wait for a real stop. If a
    hit needs a new helper, the program pauses for that and then runs on. The extension asks for
    one only on the way to a stop, so no `next` is ever turned into a `continue`.
    """

    DEBUG_REGISTERS = 4

    def __init__(self, extension: types.ModuleType) -> None:
        self.extension = extension
        self.session = extension.Session(self)
        self.owners: dict[int, IrdumpBreakpoint] = {}
        #: Whether a breakpoint is being tested. gdb then still counts its thread as running.
        self.is_testing = False
        self.changes: list[collections.abc.Callable[[], object]] = []
        #: Whether the last hit needs a new helper, and the value of `$_irdump_pauses`.
        self.needs_pause = self.pauses = False
        #: Whether any hit since the program was resumed has paused it, and has stopped it.
        self.has_paused = self.has_stopped = False
        #: Whether none was tested since the last stop. gdb's `cont` event will not do: a
        #: thread that starts while the program is being stopped sends one too.
        self.is_first_hit = True
        #: The files that the extension knows of, and the process that its helpers are in.
        self.known_files: set[bytes] = set()
        self.placed_in = 0

    def listen(self) -> None:
        IrdumpRunsOn(self)
        gdb.events.new_objfile.connect(self.on_new_file)
        gdb.events.clear_objfiles.connect(self.on_exec)
        gdb.events.stop.connect(self.on_stop)
        gdb.events.exited.connect(self.on_exit)
        gdb.events.breakpoint_deleted.connect(self.on_delete)
        gdb.events.breakpoint_modified.connect(self.on_modify)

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

    @staticmethod
    def has_core() -> bool:
        return getattr(getattr(gdb.selected_inferior(), "connection", None), "type", "") == "core"

    def test(self, helper: IrdumpHelper) -> bool:
        if self.is_first_hit:
            self.is_first_hit = self.has_paused = self.has_stopped = False
        self.is_testing, self.needs_pause = True, False
        try:
            stops = bool(self.session.hit(helper.owner.number, helper.address))
        finally:
            self.is_testing = False
        if self.pauses != (self.needs_pause and not stops):
            self.pauses = not self.pauses
            gdb.set_convenience_variable("_irdump_pauses", int(self.pauses))
        self.has_paused |= self.pauses
        self.has_stopped |= stops
        return stops

    def apply_changes(self) -> None:
        while self.changes:
            self.changes.pop(0)()
        for owner in self.owners.values():
            if owner.ignored and owner.is_valid():
                count, owner.ignored = max(owner.ignore_count - owner.ignored, 0), 0
                owner.ignore_count = count

    def runs_on(self) -> bool:
        """Whether the program has stopped only to be given a helper, which it then has."""
        self.apply_changes()
        if self.has_stopped or not self.has_paused or not gdb.selected_thread():
            return False
        pc = gdb.newest_frame().pc()
        plain = (it for it in gdb.breakpoints() if it.visible and it.enabled and not it.condition)
        return all(at.address != pc for it in plain for at in getattr(it, "locations", []))

    def place(self) -> None:
        self.placed_in = gdb.selected_inferior().pid
        numbers = [number for number, it in self.owners.items() if it.is_valid()]
        if numbers and self.placed_in and not self.has_core():
            self.session.place_breakpoints(numbers)

    def on_new_file(self, event: gdb.NewObjFileEvent) -> None:
        """gdb tells of libraries one by one, but knows of all that were loaded together."""
        file = event.new_objfile
        if not self.owners or self.is_testing or file.owner:
            return
        path = irdump_path_of(file)
        is_known = {path, os.path.realpath(path)} & self.known_files
        is_new = not is_known and irdump_mentions_mlir(path)
        if is_new or self.placed_in != gdb.selected_inferior().pid:
            self.place()

    def on_exec(self, _event: object) -> None:
        if self.placed_in:
            self.forget_process()
            self.session.forget_run()

    def on_stop(self, _event: object) -> None:
        self.is_first_hit = True
        self.apply_changes()
        if self.placed_in != gdb.selected_inferior().pid:
            self.place()

    def on_exit(self, event: gdb.ExitedEvent) -> None:
        if event.inferior.pid not in (0, self.placed_in):
            return
        self.forget_process()
        self.session.ended([number for number, it in self.owners.items() if it.enabled])

    def forget_process(self) -> None:
        self.apply_changes()
        self.placed_in, self.known_files = 0, set()
        for owner in self.owners.values():
            owner.drop_helpers()
            if owner.is_watch and owner.is_valid():
                owner.delete()
        self.owners = {number: it for number, it in self.owners.items() if it.is_valid()}

    def on_delete(self, breakpoint: gdb.Breakpoint) -> None:
        # gdb cannot bear it if the helpers are deleted while it deletes a breakpoint.
        if isinstance(breakpoint, IrdumpBreakpoint):
            breakpoint.pass_on(False, None)

    def on_modify(self, breakpoint: gdb.Breakpoint) -> None:
        if isinstance(breakpoint, IrdumpBreakpoint) and breakpoint.number in self.owners:
            breakpoint.pass_on(breakpoint.enabled, breakpoint.commands)

    def add_helper(self, owner: IrdumpBreakpoint, address: int, is_word: bool) -> None:
        if address not in owner.helpers:
            owner.helpers[address] = IrdumpHelper(self, owner, address, is_word)
        owner.wanted.add(address)

    # The rest is called by the extension.

    def add_breakpoint(self, description: str, is_watch: bool) -> int:
        if self.has_core():
            raise self.extension.CommandError(IRDUMP_NOT_RUNNING)
        gdb.set_convenience_variable("_irdump_pauses", int(self.pauses))
        # gdb would remark that no function has this name, and only a command can be silenced.
        made: list[IrdumpBreakpoint] = []
        self.changes.append(lambda: made.append(IrdumpBreakpoint(description, is_watch)))
        gdb.execute("output $_irdump_runs_on()", to_string=True)
        owner = made[0]
        self.owners[owner.number] = owner
        self.placed_in = gdb.selected_inferior().pid
        return int(owner.number)

    def set_helpers(self, number: int, addresses: list[int]) -> None:
        owner = self.owners[number]
        if self.is_testing:
            self.needs_pause |= not owner.wanted.issuperset(addresses)
            self.changes.append(lambda: self.set_helpers(number, addresses))
        elif owner.is_valid():
            owner.wanted = {at for at in owner.wanted if owner.helpers[at].is_word}
            for address in addresses:
                self.add_helper(owner, address, is_word=False)
            self.on_modify(owner)

    def is_ignored(self, number: int) -> bool:
        owner = self.owners[number]
        is_ignored = bool(owner.ignore_count > owner.ignored)
        owner.ignored += is_ignored
        return is_ignored

    def is_stepping(self) -> bool:
        """gdb has breakpoints of its own for as long as such a command lasts."""
        kinds = r"(?m)^0 +(step resume|finish|until|call dummy|longjmp) +(keep|del)"
        return bool(re.search(kinds, self.output("maint info breakpoints")))

    def watch_words(self, number: int, words: list[int]) -> int:
        if self.is_testing:
            self.needs_pause = True
            self.changes.append(lambda: self.watch_words(number, words))
            return len(words)
        owner = self.owners[number]
        owner.wanted = {at for at in owner.wanted if not owner.helpers[at].is_word}
        self.on_modify(owner)
        # gdb finds out that it has too few registers only when it resumes, and then refuses to.
        kinds = [gdb.BP_HARDWARE_WATCHPOINT, gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT]
        kinds.append(gdb.BP_HARDWARE_BREAKPOINT)
        ours = [it for each in self.owners.values() for it in each.helpers.values()]
        taken = sum(it.enabled and it.type in kinds for it in {*gdb.breakpoints(), *ours})
        free = self.DEBUG_REGISTERS - taken if gdb.parameter("can-use-hw-watchpoints") else 0
        count = 0
        for word in words[: max(free, 0)]:
            self.add_helper(owner, word, is_word=True)
            # One in software would step through every instruction.
            if owner.helpers[word].type not in kinds:
                owner.wanted.remove(word)
                break
            count += 1
        self.on_modify(owner)
        return count

    def end_watch(self, number: int) -> None:
        owner = self.owners[number]
        if self.is_testing:
            self.changes.append(lambda: self.end_watch(number))
        elif owner.is_valid():
            owner.wanted.clear()
            owner.enabled = False
            self.on_modify(owner)


def irdump_path_of(file: gdb.Objfile) -> bytes:
    """Empty if the name is not in the locale's character set."""
    try:
        return irdump_bytes(file.username or "")
    except UnicodeError:
        return b""


def irdump_mentions_mlir(path: bytes) -> bool:
    """Python loads hundreds of libraries, and each look at the process costs more than this."""
    import mmap

    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return data.find(b"mlir") >= 0
    except (OSError, ValueError):
        return not path.startswith(b"system-supplied")


class IrdumpHost(IrdumpBreakpoints):
    """gdb as the extension sees it, and the function that finds a value's printer."""

    # What `info pretty-printer` and `disable pretty-printer` use.
    name = "mlir"
    enabled = True

    #: A child is an array that has this index alone, and holds the child's number.
    CHILD_INDEX = 0x4D4C4952
    REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)

    def __init__(self, extension: types.ModuleType) -> None:
        super().__init__(extension)
        self.classes: dict[tuple[int, str | None], object] = {}
        self.word = gdb.Value(1 << 63).type
        self.arrays: dict[tuple[int, int], gdb.Type] = {}
        self.programs = self.stops = 0
        #: The handles of one word that were met at this stop, and the thread that was selected.
        self.shown: dict[tuple[object, int], IrdumpShown | None] = {}
        self.shown_in: gdb.InferiorThread | None = None
        #: Whether one of our commands runs, and whether threads were left out since the last.
        self.is_in_command = self.has_hidden_threads = False
        self.arguments: tuple[str, ...] = ()
        self.stand_ins = IrdumpStandIns(self)
        for event in ("cont", "stop", "memory_changed", "inferior_call"):
            getattr(gdb.events, event).connect(self.on_memory_change)
        for event in ("new_objfile", "free_objfile", "clear_objfiles", "exited"):
            if hasattr(gdb.events, event):
                getattr(gdb.events, event).connect(self.on_program_change)
        self.listen()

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
        if self.may_have_commands() and (mapped := self.mapped_files()):
            return mapped
        text = self.output("info files")
        # `Progspace.filename` fails on a name that is not in the locale's character set.
        program = "".join(re.findall(r"Local exec file:\s+`(.*)',", text))
        starts: dict[str, int] = {}
        for start, path in re.findall(r"(?m)^\s*(0x\w+) - 0x\w+ is \.\S+(?: in (.*))?$", text):
            starts.setdefault((path or program).removeprefix("target:"), int(start, 16))
        self.known_files = set(map(irdump_bytes, starts))
        return [(irdump_bytes(path), start) for path, start in starts.items()]

    def may_have_commands(self) -> bool:
        """`gdb.execute` runs the commands of the breakpoint that was hit, even from a printer."""
        return not self.has_core() and any(it.visible and it.commands for it in gdb.breakpoints())

    def maps(self) -> list[tuple[int, int, str, bytes]]:
        """From /proc, without a command. Empty if that cannot be read."""
        inferior = gdb.selected_inferior()
        connection, path = getattr(inferior, "connection", None), f"/proc/{inferior.pid}/maps"
        try:
            if getattr(connection, "type", "") == "native":
                with open(path, "rb") as file:
                    text = file.read()
            else:
                text = irdump_remote_file(connection, path)
        except (OSError, gdb.error, AttributeError, ValueError):
            return []
        found = re.findall(rb"(?m)^(\w+)-(\w+) (...). \S+ \S+ \S+ *(.*)$", text)
        return [(int(a, 16), int(b, 16), mode.decode(), name) for a, b, mode, name in found]

    def mapped_files(self) -> list[tuple[bytes, int]]:
        """Empty unless they are all on this machine."""
        maps, starts = self.maps(), dict[bytes, int]()
        code = {name for _, _, mode, name in maps if "x" in mode and name.startswith(b"/")}
        for start, _, _, name in maps:
            if name in code or name == b"[vdso]":
                starts.setdefault(name, start)
        if not all(map(os.path.exists, code)):
            return []
        self.known_files = code
        return list(starts.items())

    def regions(self) -> list[IrdumpRegion]:
        if not self.has_core() and (maps := self.maps()):
            return [(a, b, mode, name.decode(errors="replace")) for a, b, mode, name in maps]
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
        if not self.is_in_command:
            # gdb 13 crashes if the thread is switched while it prints a frame.
            self.has_hidden_threads = True
            return [(selected.ptid[1], list(map(self.register, names)), None)]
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
        if self.host.has_paused and not self.host.has_stopped:
            return
        try:
            selected = gdb.selected_frame()
            if wanted := {name for it in self.walk(selected) for name in self.declared(it)}:
                self.load(wanted)
                selected.select()
        except (gdb.error, OSError):
            pass

    def walk(self, frame: gdb.Frame | None) -> collections.abc.Iterator[gdb.Frame]:
        """From there outwards, as far as there is anything new. g++ defines these classes."""
        deadline, met = irdump_now() + self.SECONDS, set()
        while frame and irdump_now() < deadline:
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
        if self.host.has_hidden_threads:
            self.host.on_memory_change(None)
        self.host.is_in_command, self.host.has_hidden_threads = True, False
        try:
            self.host.session.run(self.command, arguments)
        except self.host.extension.CommandError as error:
            raise gdb.GdbError(str(error)) from None
        finally:
            self.host.is_in_command = False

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
        host = IrdumpHost(irdump_extension())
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
