"""Compares Keel's declarations of a vendor's libraries, in src/vendor, with the vendor's own headers.

The C++ compiler (CXX, or c++) works out each call's type and linkage, each constant's value and each struct's layout on
both sides. It cannot see the order of two parameters of one type.
"""

import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"

# Using the incomplete Shown<...> has the compiler print its arguments. An enumeration is passed as an int.
PRELUDE = """
#include <cstddef>
#include <cstdint>
#include <type_traits>
namespace probe {
template <class...> struct Shown;
template <long long> struct Value;
template <class T> struct Plain {
  using Integer = std::conditional_t<std::is_signed_v<T>, long, unsigned long>;
  using type = std::conditional_t<std::is_same_v<T, long long> || std::is_same_v<T, unsigned long long>, Integer, T>;
};
template <class T, bool = std::is_enum_v<T>> struct Simple : Plain<T> {};
template <class T> struct Simple<T, true> { using type = std::conditional_t<sizeof(T) == sizeof(int), int, T>; };
template <class T> struct Form : Simple<T> {};
template <class T> using Of = typename Form<T>::type;
template <class T> struct Form<const T> { using type = const Of<T>; };
template <class T> struct Form<T*> { using type = Of<T>*; };
template <class R, class... P> struct Form<R(P...)> { using type = Of<R>(Of<P>...); };
}
"""


@dataclass(frozen=True)
class Item:
    """A call, constant or struct."""

    kind: str
    name: str
    fields: tuple[str, ...] = ()
    required: bool = False

    def question(self, number: int) -> str:
        """One line of C++, whose only error gives the answer."""
        if self.kind == "call":
            answer = f"probe::Of<decltype({self.name})>"
        elif self.kind == "constant":
            answer = f"probe::Value<static_cast<long long>({self.name})>"
        else:
            numbers = [f"sizeof({self.name})"]
            for field in self.fields:
                numbers += [f"offsetof({self.name}, {field})", f"sizeof((({self.name}*)0)->{field})"]
            answer = ", ".join(f"probe::Value<{value}>" for value in numbers)
        linkage = f'extern "C" decltype({self.name}) {self.name}; ' if self.kind == "call" else ""
        return f"{linkage}probe::Shown<{answer}> shown_{number};"

    def definition(self) -> re.Pattern[str]:
        """Finds where a header may define it."""
        patterns = {
            "call": r"\bNAME\s*\(",
            "constant": r"#\s*define\s+NAME\b|\bNAME\s*=[^=]|[{,]\s*NAME\s*[,}]",
            "struct": r"\}\s*NAME\s*;|\bstruct\s+NAME\s*\{",
        }
        return re.compile(patterns[self.kind].replace("NAME", self.name))


def compile_text(source: str, *options: str) -> subprocess.CompletedProcess[str]:
    """Runs the compiler on `source`, with its messages in English."""
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++17", "-w", *options, "-x", "c++", "-"]
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, input=source, capture_output=True, text=True, errors="replace", env=environment)


def code_of(path: Path) -> str:
    """A header without its comments and strings."""
    return re.sub(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', " ", path.read_text(errors="replace"), flags=re.DOTALL)


def field_paths(body: str) -> tuple[str, ...]:
    """The fields of a struct, such as `info.tcp.port`. A `vtable` stands for what C++ hides."""
    levels: list[list[str]] = [[]]
    for opens, closes, name in re.findall(r"(\{)|(\})?\s*(\w+)(?:\[\w+\])?;", body):
        if opens:
            levels.append([])
        elif closes:
            inner = levels.pop()
            levels[-1] += [f"{name}.{field}" for field in inner]
        elif name != "vtable":
            levels[-1].append(name)
    return tuple(levels[0])


def read_ours(headers: list[Path]) -> tuple[list[Item], str]:
    """All that these headers of Keel's declare, and C++ that declares it as a library's header would."""
    code = "\n".join(map(code_of, headers))
    includes = "".join(f'#include "{header}"\n' for header in headers)
    lists = "".join(f"{name}(X)\n" for name in re.findall(r"#define (\w+_CALLS)\(X\)", code))
    listed = compile_text(f"{includes}#define X(r, name, p, need) @name need\n{lists}", "-E", f"-I{SOURCES}")
    if listed.returncode != 0:
        sys.exit(listed.stderr)
    items = [
        Item("call", name, required=need == "!") for name, need in re.findall(r'@\s*(\w+)\s+"(.*?)"', listed.stdout)
    ]
    for body in re.findall(r"\benum\s*\{(.*?)\}", code, re.DOTALL):
        items += [Item("constant", entry.split("=")[0].strip()) for entry in body.split(",") if entry.strip()]
    for body, name in re.findall(r"^typedef (?:struct|union) \{(.*?)^\} (\w+);", code, re.DOTALL | re.MULTILINE):
        items.append(Item("struct", name, field_paths(body)))
    return items, f'{includes}#define X(result, name, parameters, need) extern "C" result name parameters;\n{lists}'


@dataclass
class Reply:
    """What the compiler said: of each item, or of the headers themselves."""

    answers: dict[Item, str]
    failure: str


def ask(source: str, scopes: dict[Item, list[str]], structs: list[str], folders: Iterable[Path]) -> Reply:
    """Asks about each item, from inside its namespaces."""
    lines = [
        "".join(f"namespace {name} {{ " for name in scope) + item.question(number) + " }" * len(scope)
        for number, (item, scope) in enumerate(scopes.items())
    ]
    lines += [f"probe::Shown<{name}> tag_{name};" for name in structs]
    text = f'{PRELUDE}{source}\n#line 1 "questions"\n' + "\n".join(lines)
    output = compile_text(text, "-fsyntax-only", *(f"-I{folder}" for folder in folders)).stderr
    errors: dict[int, list[str]] = defaultdict(list)
    for file, line, message in re.findall(r"^(.+?):(\d+):\d+: (?:fatal )?error: (.*)", output, re.MULTILINE):
        if file != "questions":
            return Reply({}, f"{Path(file).name}:{line}: {message}")
        errors[int(line) - 1].append(message)

    def shown(index: int) -> str | None:
        found = len(errors[index]) == 1 and re.search(r"probe::Shown<(.*?)> [\w:]*(?:shown|tag)_", errors[index][0])
        return re.sub(r"\w+::", "", found[1]).strip() if found else None

    tags = {shown(len(scopes) + index): name for index, name in enumerate(structs)}
    answers = {}
    for index, item in enumerate(scopes):
        if any("linkage" in message for message in errors[index]):
            answers[item] = "a C++ function, which dlsym() cannot find"
        elif any("no member named" in message for message in errors[index]):
            answers[item] = "other fields"
        elif answer := shown(index):
            answer = re.sub(r"Value<(-?\d+)>", r"\1", answer)
            answers[item] = re.sub(r"\w+", lambda word: tags.get(word[0], word[0]), answer)
    return Reply(answers, "")


def struct_names(items: Iterable[Item]) -> list[str]:
    """Those of the structs and unions."""
    return [item.name for item in items if item.kind == "struct"]


def our_answers(headers: list[Path]) -> dict[Item, str]:
    """What these headers of Keel's say of each thing that they declare."""
    items, source = read_ours(headers)
    ours = ask(source, {item: [] for item in items}, struct_names(items), [SOURCES])
    if len(ours.answers) != len(items):
        sys.exit(f"GCC is needed, and must make sense of {headers[0].parent}: {ours.failure}")
    return ours.answers


def without_const(answer: str) -> str:
    """What is left of a type at the level of the ABI."""
    return re.sub(r"\bconst\b|\s", "", answer)


def report(
    ours: dict[Item, str], theirs: dict[Item, tuple[str, Path]], obstacles: dict[Item, str], verbose: bool
) -> int:
    """Prints what differs and what could not be confirmed, and gives how many differ."""
    differing = 0
    for item in ours:
        if item not in theirs:
            need = "required " if item.required else ""
            print(f"unconfirmed  {need}{item.kind} {item.name}: {obstacles.get(item, 'no header has it')}")
            continue
        answer, header = theirs[item]
        if without_const(answer) != without_const(ours[item]):
            differing += 1
            print(f"DIFFERS      {item.kind} {item.name}: Keel has {ours[item]}, and {header} has {answer}")
        elif answer != ours[item]:
            print(f"confirmed    {item.kind} {item.name}, but for const: {header.name} has {answer}")
        elif verbose:
            print(f"confirmed    {item.kind} {item.name}: {header}")
    print(f"{len(theirs) - differing} confirmed, {differing} differ, {len(ours) - len(theirs)} unconfirmed")
    return differing
