# enter MANGLED: runs to that function, and selects its own frame and not one inlined into it.
define enter
tbreak *$arg0
continue
python
while gdb.selected_frame().type() == gdb.INLINE_FRAME:
    gdb.selected_frame().older().select()
end
end
