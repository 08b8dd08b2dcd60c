"""Random kernels that put products and additions into every setting that the model of ptxas has a rule for."""

import random
import struct

STATEMENTS, INPUTS = 22, 5
BITS = {"f16": 16, "bf16": 16, "f16x2": 32, "f32": 32, "f64": 64, "f32x2": 64}
FIRST_SM = {"bf16": 90, "f32x2": 100}
# `free` and `also` depend on data. `never` is a constant, and `always` is one that takes some reasoning to see.
PREDICATES = """ld.global.u32 n, [at+1000]; setp.ne.u32 free, n, 0; ld.param.u32 m, [count]; setp.lt.u32 also, n, m;
mov.pred never, 0; and.b32 low, n, 31; setp.lt.u32 always, low, 32;"""


def literal(kind: str, number: float) -> str:
    single = struct.pack(">f", number)
    element = {"f16": struct.pack(">e", number), "bf16": single[:2], "f32": single, "f64": struct.pack(">d", number)}
    return "0x" + element[kind.removesuffix("x2")].hex() * (2 if kind.endswith("x2") else 1)


class Graph:
    """One kernel, with one type. Each value that nothing has read is stored in the end."""

    def __init__(self, draw: random.Random, kind: str) -> None:
        self.draw, self.kind, self.word = draw, kind, f"b{BITS[kind]}"
        self.suffix = f".ftz.{kind}" if kind in ("f32", "f16") and draw.random() < 0.2 else f".{kind}"
        self.lines: list[str] = []
        self.values: list[str] = []
        self.unread: list[str] = []
        self.names = 0
        for _ in range(INPUTS):
            self.load()

    def name(self, stem: str = "x") -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def define(self, template: str) -> str:
        name = self.name()
        self.lines.append(template.replace("#", name))
        self.values.append(name)
        self.unread.append(name)
        return name

    def take(self) -> str:
        name = self.draw.choice(self.unread[-4:] if self.unread and self.draw.random() < 0.6 else self.values)
        if name in self.unread:
            self.unread.remove(name)
        return name

    def address(self) -> str:
        return f"[at+{8 * int(self.name(''))}]"

    def predicate(self) -> str:
        return self.draw.choices(["free", "!free", "also", "never", "always"], [4, 2, 4, 1, 1])[0]

    def constant(self, *numbers: float) -> str:
        name = self.name()
        self.lines.append(f"mov.{self.word} {name}, {literal(self.kind, self.draw.choice(numbers))};")
        return name

    def load(self) -> None:
        self.define(f"ld.volatile.global.{self.word} #, {self.address()};")

    def product(self) -> None:
        self.define(f"mul{self.suffix} #, {self.take()}, {self.take()};")

    def scaled(self) -> None:
        factor = self.draw.choice(["parameter", self.constant(3, 1.25, 0.5, 2, 0.125, 1, -1)])
        self.define(f"mul{self.suffix} #, {self.take()}, {factor};")

    def addition(self) -> None:
        self.define(f"{self.draw.choice(['add', 'sub'])}{self.suffix} #, {self.take()}, {self.take()};")

    def rounded(self) -> None:
        self.define(f"{self.draw.choice(['add', 'mul'])}.rn{self.suffix} #, {self.take()}, {self.take()};")

    def copy(self) -> None:
        opcodes = [f"mov.{self.word}"] + [f"neg.{self.kind}", f"abs.{self.kind}"] * (self.kind != "f32x2")
        self.define(f"{self.draw.choice(opcodes)} #, {self.take()};")

    def selection(self) -> None:
        self.define(f"selp.{self.word} #, {self.take()}, {self.take()}, {self.predicate().lstrip('!')};")

    def guarded_addition(self) -> None:
        old, a, b = self.take(), self.take(), self.take()
        self.define(f"mov.{self.word} #, {old};\n@{self.predicate()} add{self.suffix} #, {a}, {b};")

    def guarded_access(self) -> None:
        guard = f"@{self.predicate()}"
        if self.draw.random() < 0.5:
            self.define(f"mov.{self.word} #, 0; {guard} ld.global.{self.word} #, {self.address()};")
        else:
            self.lines.append(f"{guard} st.global.{self.word} {self.address()}, {self.take()};")

    def division(self) -> None:
        if self.kind in ("f32", "f64"):
            form = self.draw.choice(["rn", "full", "full", "approx"]) if self.kind == "f32" else "rn"
            divisor = self.constant(3, 2, 33) if self.draw.random() < 0.3 else self.take()
            self.define(f"div.{form}{self.suffix} #, {self.take()}, {divisor};")
        else:
            self.lines.append(f"div.{self.draw.choice('su')}32 i0, n, m; st.global.u32 {self.address()}, i0;")

    def detour(self) -> None:
        source, slot = self.take(), self.name("slot")
        routes = [
            f".local .{self.word} {slot}; st.local.{self.word} [{slot}], {source}; ld.local.{self.word} #, [{slot}];"
        ]
        routes.append(f"or.{self.word} #, {source}, 0;")
        if self.word != "b16":
            halves = self.draw.choice(["a, b", "b, a"])
            routes.append(
                f"{{ .reg .b{BITS[self.kind] // 2} a, b; mov.{self.word} {{a, b}}, {source}; "
                f"mov.{self.word} #, {{{halves}}}; }}"
            )
        self.define(self.draw.choice(routes))

    def branch(self) -> None:
        """A few statements that may be skipped, and that change one earlier value."""
        merged, label = self.define(f"mov.{self.word} #, {self.take()};"), self.name("skip")
        self.lines.append(f"@{self.predicate()} bra {label};")
        outer = len(self.values)
        self.extend(self.draw.randint(1, 4), is_nested=True)
        self.lines.append(f"mov.{self.word} {merged}, {self.take()};")
        self.store(self.values[outer:])
        del self.values[outer:]
        self.lines.append(f"{label}:")

    def loop(self) -> None:
        """A few statements with one value that goes from trip to trip."""
        carried, label, counter = self.define(f"mov.{self.word} #, {self.take()};"), self.name("again"), self.name("i")
        self.lines.append(f"mov.u32 {counter}, 0; {label}:" + ' .pragma "nounroll";' * (self.draw.random() < 0.3))
        self.load()
        self.extend(self.draw.randint(2, 6), is_nested=True)
        self.lines.append(f"mov.{self.word} {carried}, {self.take()};")
        trips = self.draw.choice(["m", "m", "2", "5", "1000"])
        self.lines.append(f"add.u32 {counter}, {counter}, 1; setp.lt.u32 more, {counter}, {trips}; @more bra {label};")

    def store(self, names: list[str]) -> None:
        self.lines += [f"st.global.{self.word} {self.address()}, {name};" for name in names if name in self.unread]
        self.unread = [name for name in self.unread if name not in names]

    def extend(self, count: int, is_nested: bool = False) -> None:
        weights = {self.product: 24, self.addition: 34, self.scaled: 8, self.rounded: 3, self.copy: 5, self.load: 3}
        weights |= {
            self.selection: 3,
            self.guarded_addition: 2,
            self.guarded_access: 4,
            self.division: 4,
            self.detour: 2,
        }
        weights |= {} if is_nested else {self.branch: 2, self.loop: 2}
        for step in self.draw.choices(list(weights), list(weights.values()), k=count):
            step()


def kernel(name: str, draw: random.Random, sm: int) -> str:
    kind = draw.choice([kind for kind in [*BITS, "f32", "f32"] if sm >= FIRST_SM.get(kind, 0)])
    graph = Graph(draw, kind)
    graph.extend(STATEMENTS)
    graph.store(graph.values)
    body = "\n".join(graph.lines)
    return f""".visible .entry {name}(.param .u64 data, .param .u32 count, .param .{graph.word} factor)
{{
.reg .b64 at; .reg .{graph.word} parameter, x<{graph.names + 1}>; .reg .b32 n, m, low, i<{graph.names + 1}>;
.reg .pred free, also, never, always, more;
ld.param.u64 at, [data]; cvta.to.global.u64 at, at; ld.param.{graph.word} parameter, [factor];
{PREDICATES}
{body}
ret;
}}
"""


def module(seed: int, sm: int, kernels: int) -> str:
    draw = random.Random(seed)
    head = f".version 8.8\n.target sm_{sm}\n.address_size 64\n"
    return head + "".join(kernel(f"graph_{number}", draw, sm) for number in range(kernels))
