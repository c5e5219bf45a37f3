"""Models what stretches of an arm64 program would take on a core: QEMU traces them, and llvm-mca times the traces.

Every instruction that ran counts, spills and loop control too. Cache misses, mispredicted branches and dependencies
through memory do not.
"""

import re
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

TARGET = ("-mtriple=aarch64", "-mattr=+dotprod,+i8mm,+fullfp16,+lse")
MARKER = 0xD5032FDF  # hint #0x7e
# llvm-mca would charge a guess for a callee that is in the trace already, and cannot parse a bare page address.
LEFT_OUT = ("bl", "blr", "ret", "adrp")
REGISTER_BYTES = {"q": 16, "d": 8, "x": 8, "s": 4, "w": 4, "h": 2, "b": 1}


def bytes_loaded(instruction: str) -> int:
    mnemonic, *operands = instruction.split(maxsplit=1)
    if not mnemonic.startswith("ld"):
        return 0
    if vectors := re.findall(r"v\d+\.(\d*)([bhsd])", operands[0]):
        return sum(REGISTER_BYTES[lane] * (1 if mnemonic.endswith("r") else int(count or 1)) for count, lane in vectors)
    if narrow := re.search(r"(b|h|sw)$", mnemonic):
        return REGISTER_BYTES[narrow[1][-1]] * (2 if mnemonic.startswith("ldp") else 1)
    return sum(REGISTER_BYTES[kind] for kind in re.findall(r"\b([qdxswhb])(?:\d+|zr)", operands[0].split("[")[0]))


@dataclass(frozen=True)
class Trace:
    instructions: Sequence[str]

    def cycles(self, core: str) -> int:
        command = ["llvm-mca-22", *TARGET, f"-mcpu={core}", "-iterations=1", "-all-views=false", "-summary-view"]
        summary = subprocess.check_output(command, input="\n".join(self.instructions), text=True)
        return int(summary.split("Total Cycles:")[1].split()[0])

    def bytes_loaded(self) -> int:
        return sum(count * bytes_loaded(instruction) for instruction, count in Counter(self.instructions).items())


def marked_stretches(log: Iterable[str]) -> list[list[int]]:
    """QEMU lists a block's words when it translates the block, and names its address each time that it runs."""
    translated: dict[int, list[int]] = {}
    listing: list[tuple[int, int]] = []
    stretches: list[list[int]] = [[]]  # those at odd places lie between markers
    for line in log:
        if line.startswith("0x"):
            address, word = line.split(maxsplit=2)[:2]
            listing.append((int(address.rstrip(":"), 16), int(word, 16)))
        elif line.startswith("Trace"):
            if listing:
                translated[listing[0][0]] = [word for _, word in listing]
                listing = []
            for ran in translated[int(line.split("/", 2)[1], 16)]:
                if ran == MARKER:
                    stretches.append([])
                else:
                    stretches[-1].append(ran)
    return stretches[1::2]


def assembly_of(words: Sequence[int]) -> dict[int, str]:
    encoded = " ".join(map(hex, struct.pack(f"<{len(words)}I", *words)))
    command = ["llvm-mc-22", "--disassemble", "-triple=aarch64", TARGET[1]]
    lines = subprocess.check_output(command, input=encoded, text=True).splitlines()
    return dict(zip(words, (line.strip() for line in lines if not line.strip().startswith(".")), strict=True))


def trace(program: Path, arguments: Sequence[object]) -> tuple[str, list[Trace]]:
    """What the program prints, and a trace of each of its marked stretches."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        qemu = ["qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max", "-d", "in_asm,exec,nochain"]
        printed = subprocess.check_output([*qemu, "-D", str(log), str(program), *map(str, arguments)], text=True)
        with log.open() as lines:
            stretches = marked_stretches(lines)
    assembly = assembly_of(sorted(set().union(*stretches)))
    kept = {word: text for word, text in assembly.items() if text.split()[0] not in LEFT_OUT}
    return printed, [Trace([kept[word] for word in stretch if word in kept]) for stretch in stretches]
