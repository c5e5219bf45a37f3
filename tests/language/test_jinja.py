"""Templates against Python's Jinja: the same text, or a refusal that names what is lacking."""

import random

import pytest

import reference_jinja
from folders import CHECKPOINTS, train_tokenizer
from text_library import UNSUPPORTED, Text, TextError

# Python warns of the odd things that these templates do.
pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")

VARIABLES = {
    "s": " a,b \n\n<é>'\U0001f600\x1f\xa0",
    "words": "straße ΟΔΟΣ o'neil-x İ",
    "n": 7,
    "f": 0.1,
    "nothing": None,
    "empty": [],
    "numbers": [3, -1, 2.5, True],
    "d": {"b": 1, "A": [1, {"x": None}], "items": 'say "hi"'},
    "people": [{"name": "bo", "age": 3}, {"name": "Al", "age": 5, "pet": {"kind": "cat"}}],
}

WHITE_SPACE = [
    "a\n  {% if n %}\n  b\n  {% endif %}\nc\n",
    "a\r\n\t{# note #}\r\nb {% if n %} c{% endif %} \n\n",
    "a \n {{- n -}} \n b {%- if n -%} \n c {#- x -#} d{% endif %}",
    "  {%+ if n +%}\n a\n  {{ n }}\n  {#+ x +#}\n{% endif %}",
    "{% if n %}\n  {% if n %}x{% endif %}  {% if n %}y{% endif %}{% endif %}",
    "  {% raw %}\n {{ n }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "{{ {'a': {'b': '}}'}} }}{ { %} #}",
]
STATEMENTS = [
    "{% for x in numbers if x > 0 %}{{ loop.index }}/{{ loop.length }}{{ loop.previtem }}{{ loop.last }};{% endfor %}",
    "{% for x in numbers %}{{ loop.cycle('a', 'b') ~ loop.revindex0 ~ loop.nextitem }}{% endfor %}",
    "{% for x in empty %}a{% else %}b{% endfor %}{% for x in unknown %}a{% else %}c{% endfor %}",
    "{% for x in range(9) %}{% if x == 1 %}{% continue %}{% elif x > 3 %}{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = x + i %}{{ x }}{% endfor %}{{ x }}",
    "{% if n %}{% set x, (y, z) = 1, 'ab' %}{% endif %}{{ x }}{{ z }}",
    "{% set ns = namespace({'a': 1}, b=[]) %}"
    "{% for k, v in d.items() %}{% set ns.b = ns.b + [k] %}{% endfor %}{{ ns.b }}",
    "{% set x | trim | upper %} a {{ n }} {% endset %}{{ x }}{% set y %}{% endset %}[{{ y }}]",
    "{% filter replace('a', 'b') | upper %}a{{ s }}{% endfilter %}",
    "{% macro m(a, b=a ~ '!', c=none) %}{{ a }}{{ b }}{{ c }}{{ late }}{% endmacro %}"
    "{% set late = 1 %}{{ m(1) + m(c=2) }}",
    "{% macro m(k) %}{{ k }}{{ m(k - 1) if k }}{% endmacro %}{{ m(20) }}",
    "{% macro m() %}{{ varargs }}{{ kwargs }}{% endmacro %}{{ m(1, *[2], a=3, **{'b': 4}) }}",
    "{% macro m() %}<{{ caller(1) }}>{% endmacro %}{% call(x) m() %}{{ x + n }}{% endcall %}",
]
EXPRESSIONS = r"""
'a' "b\n\t\x41\u00e9\101\q\
c", 1_000, 1e3, 1.5e-7, 1e16, 123456789012345.6, -0.0, (1,), (), d, [s, nothing, unknown]
1 + 2 * 3 ** 2 ** 2, -7 // 2, -7 % 3, 7 % -3, 7 / 2, 2 ** -1, 1 + 2 ~ 3 if 0 else 4, -n | abs, 'ab' * 2, [0] * 3
1 < n <= 7 != 8, not n in numbers, 'b' in d, 1 not in unknown, [1, 2] < [1, 3], 1 == 1.0 == true, [1] == (1,)
n and s or f, empty or nothing, ('x' if empty) is defined, unknown == unknown, unknown | length, unknown is iterable
s[1], s[-3], s[99] is defined, s[::-1], s[2:-2:2], numbers[1:], numbers[-9:9], numbers[3:0:-1], people.1.pet.kind
d.items is callable, d['items'], d.b, people[0]['items'] is defined, d.update is defined, nothing.x is defined
s.split(), s.split(','), s.rsplit(none, 1), s.split(' ', 1), s.strip(), s.lstrip(' a'), s.splitlines(true)
s.startswith((' a', 'x')), s.endswith('x'), s.find('b'), s.rfind(' '), s.count('\n'), s.replace('', '-', 3)
s.partition(','), s.rpartition('?'), s.removeprefix(' a'), '-'.join(['a', 'b']), '{} {x}{{}}'.format(1, x=d.A)
words.upper(), words.lower(), words.title(), words.capitalize(), words | title, '%s=%r %d%%' % ('a', 'b', 3)
d.get('b'), d.get('z'), d.get('z', 0), d.keys() | list, d.values() | list, d | items | list, d | dictsort
d | tojson, d | tojson(indent=2, sort_keys=true), s | tojson(true), {1: [], none: {}} | tojson(separators=(',', ':'))
people | map(attribute='pet.kind', default='-') | join(','), people | selectattr('age', 'gt', 3) | list
people | rejectattr('pet', 'defined') | first, numbers | select('odd') | list, numbers | map('string') | list
'yes' if empty | select else 'no', people | sort(attribute='name') | map(attribute='age') | list, numbers | sort(true)
['a', 'A', 'b'] | unique | list, numbers | min, numbers | max, numbers | sum, numbers | reverse | list, s | last
' 12 ' | int, '1.9' | int, 'x' | int(5), f | int, '2.5' | float, nothing | default(1), nothing | d(1, true)
s | indent(2), s | indent('>', true, true), s | trim | length, '<' + s | safe + '>', s | e, ('<' | safe) ~ '>'
n is number, true is integer, d is mapping, d is sequence, n is divisibleby 7, nothing is sameas none, n is in [7]
range(1, 9, 3) | list, dict(a=1), strftime_now('%d %b %Y') | length
""".strip().replace("\\\n", "\0")
OUTPUTS = [f"{{{{ {line} }}}}".replace("\0", "\\\n") for line in EXPRESSIONS.split("\n")]


@pytest.fixture
def render(tare):
    tare("import", CHECKPOINTS / "qwen2", "-o", "bare.tare")
    train_tokenizer("gpt2", ["ab"]).save(str(tare.folder / "tokenizer.json"))

    def render(template):
        (tare.folder / "chat_template.jinja").write_bytes(template.encode())
        text = Text(tare.program.parents[1] / "lib/libtare_text.so", tare.folder / "bare.tare", tare.folder)
        return text.decode(text.chat([{"role": "user", "content": ""}], variables=VARIABLES)[0])

    return render


@pytest.mark.parametrize("templates", [WHITE_SPACE, STATEMENTS, OUTPUTS], ids=["space", "statements", "expressions"])
def test_as_python_renders(render, templates):
    for template in templates:
        assert render(template) == reference_jinja.render(template, **VARIABLES), template


def test_transformers_generation_tag(render):
    assert render("a{% generation %}\n{{ n }}{% endgeneration %}b") == "a7b"


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice([*VARIABLES, "unknown", "0", "2", "-1", "''", "'a'", "'name'", "false", "(1, 2)"])
    a, b = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    operator = rng.choice(["+", "-", "*", "/", "//", "%", "~", "==", "<", "in", "and", "or"])
    plain = "length list string trim upper first last tojson int float join sort unique|list items|list reverse|list e"
    test = "string iterable sequence mapping number none defined callable"
    forms = [f"({a} {operator} {b})", f"({a} | {rng.choice(plain.split())})", f"({a} is {rng.choice(test.split())})"]
    forms += [f"({a})[{b}]", f"({a})[{b}:]", f"({a} | default({b}, true))", f"({a} | join({b}))", f"({a}).split({b})"]
    return rng.choices(forms, [5, 6, 1, 1, 1, 1, 1, 1])[0]


def test_random_expressions_never_differ(render):
    rng, agreed = random.Random(0), 0
    for _ in range(1200):
        template = f"{{{{ [{random_expression(rng, rng.choice([1, 1, 2, 3]))}] }}}}"
        try:
            theirs = reference_jinja.render(template, **VARIABLES)
        except Exception:
            theirs = None
        try:
            assert render(template) == theirs, template
            agreed += 1
        except TextError:
            pass
    assert agreed > 500


@pytest.mark.parametrize(
    ("template", "named"),
    [
        ("\n{{ s | wordwrap }}", "line 2: .*the filter 'wordwrap'"),
        ("{% include 'x' %}", "the tag 'include'"),
        ("{{ s.zfill(3) }}", "the method 'zfill'"),
        ("{{ n is filter }}", "the test 'filter'"),
        ("{{ '%5d' % n }}", "the format '%5'"),
        ("{{ 2 ** 64 }}", "64 bits"),
        ("{{ numbers | select }}", "generator"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
        ("{{ ('a' * 99999 + 'b') in 'a' * 999999 }}", "steps"),
        ("{% set ns = namespace(s=s) %}{% for a in range(99) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}", "MiB"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "deep"),
        ("{% set ns = namespace(x=0) %}{% for a in range(999) %}{% set ns.x = [ns.x] %}{% endfor %}", "deep"),
        ("{{ " + "(" * 5000 + " }}", "deep"),
        ("{{ 1" + " + 1" * 5000 + " }}", "deep"),
    ],
    ids=range(14),
)
def test_refusals_and_limits(render, template, named):
    with pytest.raises(TextError, match=named) as raised:
        render(template)
    assert raised.value.status == UNSUPPORTED


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{{ unknown.x }}", "'unknown' is undefined"),
        ("{{ numbers.append(1) }}", "'append' is undefined"),
        ("{% if n %}", "'endif' is missing"),
        ("a\n{{ 1 + }}", "line 2: expected an expression"),
    ],
)
def test_mistakes_are_named(render, template, cause):
    with pytest.raises(TextError, match=cause):
        render(template)
