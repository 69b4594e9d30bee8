"""A terminal for a test: as much of one as gpuio's drawings use."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios


class Screen:
    """`pictures` holds the lines as each drawing left them, and `lines` as they are now."""

    def __init__(self, case, rows, columns):
        self.ours, self.theirs = pty.openpty()
        case.addCleanup(os.close, self.ours)
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.raw, self.lines, self.pictures = "", [""], []

    def watch(self):
        """Reads until the program, which has been given `theirs`, has ended."""
        os.close(self.theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while more := os.read(self.ours, 1 << 16):
                shown += more
        self.raw = shown.decode()
        row = column = 0
        for number, command, character in re.findall(r"(?s)\x1b\[(\??\d*)(.)|(.)", self.raw):
            line = self.lines[row]
            if character == "\r":
                column = 0
            elif character == "\b":
                column -= 1
            elif character == "\n":
                row += 1
                self.lines += [""] * (row + 1 - len(self.lines))
            elif character:
                self.lines[row] = line[:column].ljust(column) + character + line[column + 1:]
                column += 1
            elif command == "A":
                row -= int(number)
            elif command in "JK":
                self.lines[row:None if command == "J" else row + 1] = [line[:column]]
            elif command == "h":
                self.pictures.append(list(self.lines))
