# Generated from src/shims/lldb.py.in by `irdump shim lldb --script`. Do not edit.
"""MLIR formatters and the `mlir` commands for lldb: `command script import mlir_lldb.py`."""

from __future__ import annotations

import importlib.machinery
import os
import re
import shlex
import sys
import types
import typing

import lldb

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


#: A child that we make up has this type, which no program uses, and holds the child's number.
CHILD_TYPE = "std::nullptr_t[1]"
#: The type of the value through which `Host.moment` learns of writes to memory.
SENTINEL_TYPE = "std::nullptr_t (*)[1]"
COMPLETION_TYPES = {"expression": "variable-path", "file": "disk-file", "words": "none"}
HAS_PARSED_COMMANDS = os.path.exists(f"{os.path.dirname(lldb.__file__)}/plugins/parsed_cmd.py")
MAX_WORD = 1 << 16


def child_type(target: lldb.SBTarget) -> lldb.SBType:
    return target.GetBasicType(lldb.eBasicTypeNullPtr).GetArrayType(1)


class Type:
    """The questions that the extension asks about a C++ type."""

    def __init__(self, type: lldb.SBType) -> None:
        self.type = type.GetCanonicalType().GetDereferencedType().GetUnqualifiedType()

    def name(self) -> str:
        return self.type.GetName() or ""

    def size(self) -> int | None:
        return self.type.GetByteSize() if self.type.IsTypeComplete() else None

    def pointee(self) -> Type | None:
        return Type(self.type.GetPointeeType()) if self.type.IsPointerType() else None

    def first_base(self) -> Type | None:
        base = self.type.GetDirectBaseClassAtIndex(0)
        return Type(base.GetType()) if base.IsValid() else None

    def template_argument(self, index: int) -> Type | None:
        argument = self.type.GetTemplateArgumentType(index)
        return Type(argument) if argument.IsValid() else None

    def member(self, name: str) -> tuple[int, Type] | None:
        found = (it for it in self.type.fields if it.GetName() == name)
        return next(((it.GetOffsetInBytes(), Type(it.GetType())) for it in found), None)


class Breakpoints:
    """The part of the host that keeps breakpoints. lldb lets a callback change them.

    What the user sees of `mlir break` or `mlir watch` has no address. Its helpers have those.
    """

    #: The name of the breakpoints that only serve ours, and are not listed.
    HELPER = "mlir_helper"

    def __init__(self, extension: types.ModuleType) -> None:
        self.extension = extension
        self.session = extension.Session(self)
        self.target = lldb.SBTarget()
        #: The thread whose breakpoint is being tested, which is not yet the selected one.
        self.tested: lldb.SBThread | None = None
        #: What the extension says of that hit.
        self.announcement = ""
        #: The thread and the pc of the last hit that was to stop.
        self.stopped_at: tuple[int, int] | None = None
        #: By the number of the user's breakpoint, and then by address.
        self.helpers: dict[int, dict[int, lldb.SBBreakpoint]] = {}
        #: That number and that address, by the helper's own number.
        self.owners: dict[int, tuple[int, int]] = {}
        #: The watchpoints of each watch.
        self.words: dict[int, list[lldb.SBWatchpoint]] = {}
        self.listening: list[lldb.SBTarget] = []
        #: The process that the helpers are in, and how many modules it had.
        self.placed_in = self.modules = 0

    @property
    def process(self) -> lldb.SBProcess:
        return self.target.GetProcess()

    def hide(self, breakpoint: lldb.SBBreakpoint, callback: str) -> lldb.SBBreakpoint:
        breakpoint.AddName(self.HELPER)
        breakpoint.SetScriptCallbackFunction(f"{__name__}.{callback}")
        return breakpoint

    def listen(self) -> None:
        """lldb tells a script of no start, no library and no exit."""
        self.listening.append(self.target)
        lldb.SBBreakpointName(self.target, self.HELPER).SetAllowList(False)
        whole, anywhere = lldb.eFunctionNameTypeFull, lldb.SBFileSpecList()
        names = ["_dl_debug_state", "__libc_start_main", "exit"]
        marks = self.target.BreakpointCreateByNames(names, whole, anywhere, anywhere)
        self.hide(marks, "on_process")
        self.run(f"target stop-hook add --script-class {__name__}.StopHook")

    def run(self, command: str) -> lldb.SBCommandReturnObject:
        result = lldb.SBCommandReturnObject()
        self.target.GetDebugger().GetCommandInterpreter().HandleCommand(command, result)
        return result

    def place(self, target: lldb.SBTarget) -> None:
        self.target = target
        self.sweep()
        loaded = sum(
            it.GetObjectFileHeaderAddress().GetLoadAddress(target) != lldb.LLDB_INVALID_ADDRESS
            for it in target.module_iter()
        )
        if self.helpers and loaded != self.modules and not self.has_core():
            self.modules = loaded
            self.session.place_breakpoints(list(self.helpers))

    def has_core(self) -> bool:
        return self.process.GetPluginName() in ("elf-core", "minidump")

    def sweep(self) -> None:
        """lldb tells a script of no deleted breakpoint, and of no process that was killed."""
        is_new = self.placed_in != self.process.GetUniqueID()
        for number in list(self.helpers):
            is_deleted = not self.target.FindBreakpointByID(number)
            if number in self.words and (is_new or is_deleted):
                self.end_watch(number)
            elif is_deleted:
                self.set_helpers(number, [])
                del self.helpers[number]
        if is_new:
            for helper in self.owners:
                self.target.BreakpointDelete(helper)
            self.helpers, self.owners = {number: {} for number in self.helpers}, {}
            self.placed_in, self.modules = self.process.GetUniqueID(), 0
            self.session.forget_run()

    def hit(self, frame: lldb.SBFrame, number: int, address: int) -> bool:
        """Whether to stop."""
        self.target = frame.GetThread().GetProcess().GetTarget()
        self.sweep()
        owner = self.target.FindBreakpointByID(number)
        if not owner.IsEnabled():
            return False
        self.tested, self.announcement = frame.GetThread(), ""
        try:
            stops = self.session.hit(number, address)
        finally:
            self.tested = None
        if stops and (condition := owner.GetCondition()):
            value = frame.EvaluateExpression(condition)
            stops = value.GetError().Fail() or value.GetValueAsUnsigned() != 0
        if not stops:
            return False
        self.stopped_at = frame.GetThread().GetThreadID(), frame.GetPC()
        print(self.announcement, end="", flush=True)
        commands = lldb.SBStringList()
        owner.GetCommandLineCommands(commands)
        for command in commands:
            if command.strip() in ("c", "cont", "continue", "process continue"):
                return False
            self.process.SetSelectedThread(frame.GetThread())
            result = self.run(command)
            print(result.GetOutput() or "", result.GetError() or "", sep="", end="", flush=True)
        return not owner.GetAutoContinue()

    # The rest is called by the extension.

    def add_breakpoint(self, description: str, is_watch: bool) -> int:
        if not self.target:
            raise self.extension.CommandError("no program; name one with `target create`")
        if self.has_core():
            raise self.extension.CommandError(IRDUMP_NOT_RUNNING)
        if self.target not in self.listening:
            self.listen()
        whole, anywhere = lldb.eFunctionNameTypeFull, lldb.SBFileSpecList()
        owner = self.target.BreakpointCreateByName(description, whole, anywhere, anywhere)
        number = int(owner.GetID())
        self.helpers[number] = {}
        if is_watch:
            self.words[number] = []
        return number

    def set_helpers(self, number: int, addresses: list[int]) -> None:
        helpers, wanted = self.helpers[number], set(addresses)
        for address in wanted - helpers.keys():
            helpers[address] = self.hide(self.target.BreakpointCreateByAddress(address), "on_hit")
            self.owners[helpers[address].GetID()] = number, address
        for address, helper in helpers.items():
            helper.GetLocationAtIndex(0).SetEnabled(address in wanted)

    def is_ignored(self, number: int) -> bool:
        owner = self.target.FindBreakpointByID(number)
        if count := owner.GetIgnoreCount():
            owner.SetIgnoreCount(count - 1)
        return bool(count)

    def is_stepping(self) -> bool:
        return False

    def watch_words(self, number: int, words: list[int]) -> int:
        for watchpoint in self.words[number]:
            self.target.DeleteWatchpoint(watchpoint.GetID())
        made = self.words[number] = []
        taken = {it.GetWatchAddress() for it in self.target.watchpoint_iter()}
        for word in words:
            # lldb would hand over the one that is there.
            it = word not in taken and self.target.WatchAddress(
                word, 8, False, True, lldb.SBError()
            )
            if not it:
                break
            made.append(it)
            script = f"return {__name__}.host.hit(frame, {number}, {word})"
            self.run(f"watchpoint command add -s python -o '{script}' {it.GetID()}")
        return len(made)

    def end_watch(self, number: int) -> None:
        self.watch_words(number, [])
        self.set_helpers(number, [])
        del self.words[number], self.helpers[number]
        self.target.FindBreakpointByID(number).SetEnabled(False)


class StopHook:
    """What is left to do once the program has really stopped."""

    def __init__(self, _target: lldb.SBTarget, _arguments: object, _: object) -> None:
        pass

    def handle_stop(self, context: lldb.SBExecutionContext, _stream: lldb.SBStream) -> bool:
        # A process that was attached to has loaded its libraries unseen.
        host.place(context.GetTarget())
        # In optimised code, a first line may start inside a function of a library.
        thread = context.GetThread()
        if host.stopped_at == (thread.GetThreadID(), thread.GetFrameAtIndex(0).GetPC()):
            index = 0
            while (frame := thread.GetFrameAtIndex(index)).IsInlined():
                name = frame.GetFunctionName() or ""
                if "matchAndRewrite" in name or not re.match(r"(\S+ )?(llvm|mlir|std)::", name):
                    break
                index += 1
            thread.SetSelectedFrame(index)
            host.stopped_at = None
        return True


def on_process(frame: lldb.SBFrame, _location: lldb.SBBreakpointLocation, _: object) -> bool:
    """At the start, after a library is loaded, and at the exit."""
    target = frame.GetThread().GetProcess().GetTarget()
    host.place(target)
    if (frame.GetSymbol().GetName() or "").endswith("exit"):
        host.session.ended([it for it in host.helpers if target.FindBreakpointByID(it).IsEnabled()])
    return False


def on_hit(frame: lldb.SBFrame, location: lldb.SBBreakpointLocation, _: object) -> bool:
    served = host.owners.get(location.GetBreakpoint().GetID())
    return served is not None and host.hit(frame, *served)


class Host(Breakpoints):
    """lldb as the extension sees it. Each call into the extension first sets the context."""

    def __init__(self, extension: types.ModuleType) -> None:
        super().__init__(extension)
        self.frame = lldb.SBFrame()
        self.result: lldb.SBCommandReturnObject | None = None
        self.stop: object = None
        self.program = self.writes = 0
        self.sentinel = lldb.SBValue()

    def enter(self, value: lldb.SBValue) -> object:
        """Makes the value's process the current one, and returns its node if it has one."""
        value = value.GetNonSyntheticValue()
        self.target, self.frame = value.GetTarget(), value.GetFrame()
        if value.GetTypeName() == CHILD_TYPE:
            return self.session.child(value.GetData().GetUnsignedInt64(lldb.SBError(), 0))
        node = self.node(self.extension.classify(Type(value.GetType())), value)
        return node if node and self.session.accepts(node) else None

    def node(self, handle_class: typing.Any, value: lldb.SBValue) -> object:
        if not handle_class:
            return None
        if value.GetType().IsReferenceType():
            return handle_class.at(value.GetValueAsUnsigned())
        # Its own bytes come first: it may be in registers, or the result of an expression.
        data, error = value.GetData(), lldb.SBError()
        words = [data.GetUnsignedInt64(error, 8 * index) for index in range(handle_class.words)]
        if words and error.Success():
            return handle_class.of_words(words)
        address = value.GetLoadAddress()
        return None if address == lldb.LLDB_INVALID_ADDRESS else handle_class.at(address)

    # The rest is called by the extension.

    def moment(self) -> tuple[int, int, bool] | None:
        process = self.process
        if not process.GetNumThreads():
            return None
        stop = (process.GetUniqueID(), process.GetStopID(True), self.target.GetNumModules())
        if stop != self.stop:
            self.stop, self.program = stop, hash((stop[0], *self.files()))
            register = process.GetSelectedThread().GetFrameAtIndex(0).FindRegister("sp")
            self.sentinel = register.Cast(child_type(self.target).GetPointerType())
        # lldb announces no write to memory, but after one it updates each value anew.
        self.sentinel.GetSummary()
        return self.program, hash((stop, self.writes)), False

    def architecture(self) -> str:
        return self.target.GetTriple() or ""

    def interrupted(self) -> bool:
        return bool(self.target.GetDebugger().InterruptRequested())

    def read(self, address: int, length: int) -> bytes:
        return self.process.ReadMemory(address, length, lldb.SBError()) or b""

    def files(self) -> list[tuple[bytes, int]]:
        return [
            (irdump_bytes(module.file.fullpath or ""), address)
            for module in self.target.module_iter()
            if (address := module.GetObjectFileHeaderAddress().GetLoadAddress(self.target))
            != lldb.LLDB_INVALID_ADDRESS
        ]

    def regions(self) -> list[IrdumpRegion]:
        regions, it, found = self.process.GetMemoryRegions(), lldb.SBMemoryRegionInfo(), []
        for index in range(regions.GetSize()):
            regions.GetMemoryRegionAtIndex(index, it)
            mode = "r" * it.IsReadable() + "w" * it.IsWritable() + "x" * it.IsExecutable()
            found.append((it.GetRegionBase(), it.GetRegionEnd(), mode, it.GetName() or ""))
        return found

    def register(self, name: str, thread: lldb.SBThread | None = None) -> int | None:
        frame = (thread or self.tested or self.process.GetSelectedThread()).GetFrameAtIndex(0)
        value = frame.FindRegister(name)
        return value.GetValueAsUnsigned() if value.GetError().Success() else None

    def signal(self, thread: lldb.SBThread) -> tuple[int, int, int] | None:
        if thread.GetStopReason() != lldb.eStopReasonSignal:
            return None
        field = thread.GetSiginfo().GetValueForExpressionPath
        address = field("._sifields._sigfault.si_addr").GetValueAsUnsigned()
        return thread.GetStopReasonDataAtIndex(0), field(".si_code").GetValueAsSigned(), address

    def threads(self, names: list[str]) -> list[IrdumpThread]:
        if self.tested:
            return [(self.tested.GetThreadID(), [self.register(name) for name in names], None)]
        selected = self.process.GetSelectedThread()
        return [
            (it.GetThreadID(), [self.register(name, it) for name in names], self.signal(it))
            for it in sorted(self.process, key=lambda thread: thread != selected)
        ]

    def selected_thread(self) -> int | None:
        return self.process.GetSelectedThread().GetThreadID() or None

    def frames(self, tid: int, limit: int) -> list[tuple[int, bool]]:
        frames = map(self.process.GetThreadByID(tid).GetFrameAtIndex, range(limit))
        return [(frame.GetPC(), frame.IsInlined()) for frame in frames if frame]

    def argument(self, index: int) -> int | None:
        return self.register(f"arg{index + 1}")

    def has_colour(self) -> bool:
        return sys.stdout.isatty() and bool(self.target.GetDebugger().GetUseColor())

    def evaluate(self, expression: str) -> object:
        # A variable needs no compiler, which fails on classes that are only declared.
        value = self.frame.GetValueForVariablePath(expression)
        if value.GetError().Fail() and expression.isidentifier():
            value = self.target.FindFirstGlobalVariable(expression)
        if value.GetError().Fail():
            value = (self.frame or self.target).EvaluateExpression(expression)
        if value.GetError().Fail():
            raise self.extension.CommandError(value.GetError().GetCString().strip())
        value = value.GetNonSyntheticValue()
        flags = value.GetType().GetCanonicalType().GetTypeFlags()
        is_scalar = bool(flags & (lldb.eTypeIsPointer | lldb.eTypeIsInteger))
        handle_class = self.extension.classify_any(Type(value.GetType()), is_scalar)
        if is_scalar and handle_class:
            return handle_class.of_words([value.GetValueAsUnsigned()])
        return self.node(handle_class, value)

    def write(self, text: str) -> None:
        if self.tested:
            self.announcement += text
        elif self.result is not None:
            self.result.Print(text)
        else:
            print(text, end="", flush=True)

    def warn(self, line: str) -> None:
        if self.result is not None:
            self.result.AppendWarning(f"irdump: {line}")
        else:
            print(f"irdump: warning: {line}")


host: Host


def is_handle(type: lldb.SBType, _: object) -> bool:
    return type.GetName() == CHILD_TYPE or host.extension.classify(Type(type)) is not None


def summary(value: lldb.SBValue, _: object) -> str:
    node = host.enter(value)
    return host.session.summary(node, False) if node else ""


def mlir_name(value: lldb.SBValue) -> str:
    """The name of an op, for a breakpoint's script."""
    node = host.enter(value)
    return host.session.op_name(node) if node else ""


def mlir_loc(value: lldb.SBValue) -> str:
    """The location of an op or a value, for a breakpoint's script."""
    node = host.enter(value)
    return host.session.location(node) if node else ""


def on_update(_value: lldb.SBValue, _: object) -> str:
    host.writes += 1
    return "irdump"


class Children:
    """Reads nothing until the children are asked for: lldb makes one for each value printed."""

    def __init__(self, value: lldb.SBValue, _: object) -> None:
        self.value = value
        self.known: list[tuple[str, int]] | None = None

    def update(self) -> bool:
        self.known = None
        return False

    def children(self) -> list[tuple[str, int]]:
        if self.known is None:
            node = host.enter(self.value)
            self.known = host.session.children(node) if node else []
        return self.known

    def num_children(self) -> int:
        return len(self.children())

    def get_type_name(self) -> str:
        return "mlir" if self.value.GetTypeName() == CHILD_TYPE else ""

    def has_children(self) -> bool:
        return bool(self.children())

    def get_child_index(self, name: str) -> int:
        return next((index for index, it in enumerate(self.children()) if it[0] == name), -1)

    def get_child_at_index(self, index: int) -> lldb.SBValue | None:
        if index not in range(len(self.children())):
            return None
        name, number = self.children()[index]
        data = lldb.SBData.CreateDataFromUInt64Array(lldb.eByteOrderLittle, 8, [number])
        return self.value.CreateValueFromData(name, data, child_type(host.target))


class Command:
    """Each command is a subclass that sets its name and its first arguments."""

    name = prefix = ""

    def __init__(self, _debugger: lldb.SBDebugger, _: object) -> None:
        pass

    def get_short_help(self) -> str:
        return IRDUMP_COMMANDS[self.name][0]

    def get_long_help(self) -> str:
        return "\n".join(IRDUMP_COMMANDS[self.name][1:])

    def __call__(
        self,
        debugger: lldb.SBDebugger,
        arguments: str,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        host.target, host.frame, host.result = context.GetTarget(), context.GetFrame(), result
        # An IDE takes the output from the result; a person should not wait for all of it.
        if sys.stdout.isatty():
            result.SetImmediateOutputFile(debugger.GetOutputFile())
        try:
            if self.name in ("break", "watch"):
                host.sweep()
            host.session.run(self.name, self.prefix + arguments)
        except host.extension.CommandError as error:
            result.SetError(str(error))
        finally:
            host.result = None


class EventCommand(Command):
    """`mlir break KIND`, as a parsed command: only those may complete their own arguments."""

    def __init__(self, debugger: lldb.SBDebugger, _: object) -> None:
        self.debugger = debugger

    def get_args_definition(self) -> list[list[dict[str, object]]]:
        return [[{"arg_type": lldb.eArgTypeName, "repeat": "optional"}]]

    def handle_argument_completion(self, words: list[str], index: int, _cursor: int) -> object:
        host.target = self.debugger.GetSelectedTarget()
        names = host.session.complete_event(self.prefix + " ".join(words[: index + 1]))
        return {"values": names} if names else True

    def __call__(
        self,
        debugger: lldb.SBDebugger,
        arguments: lldb.SBStructuredData,
        context: lldb.SBExecutionContext,
        result: lldb.SBCommandReturnObject,
    ) -> None:
        words = (arguments.GetItemAtIndex(index) for index in range(arguments.GetSize()))
        text = " ".join(word.GetStringValue(MAX_WORD) for word in words)
        super().__call__(debugger, text, context, result)


def add_command(debugger: lldb.SBDebugger, name: str, prefix: str) -> None:
    """lldb completes the words of a raw command only if each is a command of its own."""
    kind, words = host.extension.complete(name, prefix)
    path = f"mlir {name} {prefix}"
    if words:
        summary, *details = IRDUMP_COMMANDS[name]
        syntax = "\n".join(details).removeprefix("Usage: ")
        help = shlex.join(["--help", summary, "--long-help", syntax])
        debugger.HandleCommand(f"command container add --overwrite {help} {path}")
    else:
        subclass = path.title().replace(" ", "")
        is_parsed = name == "break" and HAS_PARSED_COMMANDS
        base = EventCommand if is_parsed else Command
        how = "--parsed" if is_parsed else f"--completion-type {COMPLETION_TYPES[kind]}"
        globals()[subclass] = type(subclass, (base,), {"name": name, "prefix": prefix})
        options = f"--class {__name__}.{subclass} {how}"
        debugger.HandleCommand(f"command script add --overwrite {options} {path}")
    for word in words:
        add_command(debugger, name, f"{prefix}{word} ")


def __lldb_init_module(debugger: lldb.SBDebugger, session: dict[str, object]) -> None:
    global host
    if not hasattr(lldb.SBDebugger, "InterruptRequested"):
        print("irdump is not loaded: it needs lldb 17 or later, such as Debian's lldb-19")
        return
    try:
        if "host" not in globals():
            host = Host(irdump_extension())
    except ImportError as error:
        print(f"irdump is not loaded: {error}")
        return

    # lldb finds our functions by name, and knows this module only if it has imported it itself.
    if __name__ in sys.modules and isinstance(session, dict):
        session.setdefault(__name__, sys.modules[__name__])
    category = debugger.GetCategory("irdump") or debugger.CreateCategory("irdump")
    handles = lldb.SBTypeNameSpecifier(f"{__name__}.is_handle", lldb.eFormatterMatchCallback)
    options = lldb.eTypeOptionCascade | lldb.eTypeOptionSkipPointers
    text = lldb.SBTypeSummary.CreateWithFunctionName
    category.AddTypeSummary(
        handles, text(f"{__name__}.summary", options | lldb.eTypeOptionHideChildren)
    )
    category.AddTypeSynthetic(
        handles, lldb.SBTypeSynthetic.CreateWithClassName(f"{__name__}.Children", options)
    )
    category.AddTypeSummary(lldb.SBTypeNameSpecifier(SENTINEL_TYPE), text(f"{__name__}.on_update"))
    category.SetEnabled(True)

    debugger.HandleCommand(f'command container add --overwrite --help "{IRDUMP_HELP}" mlir')
    for name in IRDUMP_COMMANDS:
        add_command(debugger, name, "")
