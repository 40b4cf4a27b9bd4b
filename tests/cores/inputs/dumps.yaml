--- !mach-o
FileHeader: {magic: 0xFEEDFACF, cputype: 0x0100000C, cpusubtype: 0, filetype: 4, ncmds: 0,
             sizeofcmds: 0, flags: 0, reserved: 0}
--- !minidump
Streams:
  - {Type: SystemInfo, Processor Arch: AMD64, Platform ID: Win32NT}
