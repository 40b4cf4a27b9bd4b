# Runs the program and writes ./core where the kernel would: at the first signal
# that the program has no handler for.
set auto-load off
set auto-solib-add off
set debuginfod enabled off
set disable-randomization off
python
def is_handled():
    number = int(gdb.parse_and_eval("$_siginfo.si_signo"))
    with open(f"/proc/{gdb.selected_inferior().pid}/status") as status:
        mask = next(line.split()[1] for line in status if line.startswith("SigCgt:"))
    return int(mask, 16) >> (number - 1) & 1

gdb.execute("run")
while gdb.selected_inferior().pid and is_handled():
    gdb.execute("continue")
if gdb.selected_inferior().pid:
    gdb.execute("gcore core")
end
