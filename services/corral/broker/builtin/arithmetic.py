"""Arithmetic on decimals, whose fixed precision bounds the work that any expression can ask for."""

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from corral.broker.tools import Arguments, Result, Tool, ToolError, takes, text

_LONGEST = 500
_CONTEXT = decimal.Context(prec=60, Emax=1000, Emin=-1000, rounding=decimal.ROUND_HALF_UP)
_SHOWN_DIGITS = 15
_OPERATORS: dict[type, Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: Decimal(math.floor(a / b)),
    ast.Mod: lambda a, b: (a % b + b) % b,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda number, digits=0: round(number, int(digits)),
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": Decimal.sqrt,
    "exp": Decimal.exp,
    "ln": Decimal.ln,
    "log10": Decimal.log10,
}
_SPELLINGS = (
    (r"\^", "**"),
    (r"×|(?<=[\d)]) ?x ?(?=[\d(])", "*"),
    ("÷", "/"),
    ("−", "-"),
    (r"% of\b", "/100*"),
    (r"([\d.]+)%(?! *[\d(])", r"(\1/100)"),
    (r"=\s*$", ""),
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_OPERATION = re.compile(
    r"[\d)] ?[*+×÷^] ?[\d(]|\d [-/x] \d|\d ?(?:%|percent) of"
    r"|\d (?:times|plus|minus|divided by|multiplied by) \d"
    r"|\b(?:calculate|compute|multiply|divide|square root|sqrt)\b",
    re.IGNORECASE,
)
_HARD_NUMBERS = re.compile(r"\d{3}|\d[.,]\d|\d\d\D{1,20}\d\d")


def calculate(expression: str) -> str:
    if len(expression) > _LONGEST:
        raise ToolError(f"The expression is over {_LONGEST} characters.")
    source = expression.strip()
    for pattern, replacement in _SPELLINGS:
        source = re.sub(pattern, replacement, source)
    if not re.search(r"(?:min|max|round) *\(", source):  # in these, a comma separates arguments
        source = _THOUSANDS.sub("", source)
    try:
        with decimal.localcontext(_CONTEXT):
            return _written(+_value(ast.parse(source, mode="eval").body, source))
    except ZeroDivisionError:
        raise ToolError("That divides by zero.") from None
    except ArithmeticError:
        raise ToolError("The result is too large, or not a number.") from None
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        raise ToolError(f"Use only numbers, + - * / ** % ( ) and {', '.join(_FUNCTIONS)}.") from None


def _value(node: ast.expr, source: str) -> Decimal:
    match node:
        case ast.Constant(int() | float()):
            return +Decimal(ast.get_source_segment(source, node) or "")
        case ast.Name("pi"):
            return Decimal(str(math.pi))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_value(operand, source))
        case ast.BinOp(left, sign, right):
            return _OPERATORS[type(sign)](_value(left, source), _value(right, source))
        case ast.Call(ast.Name(name), operands, []):
            return Decimal(_FUNCTIONS[name](*(_value(each, source) for each in operands)))
    raise ValueError


def _written(number: Decimal) -> str:
    if not number.is_finite():
        raise ArithmeticError
    digits = number.adjusted()
    if number != number.to_integral() or digits >= _CONTEXT.prec:
        number = decimal.Context(_SHOWN_DIGITS).plus(number)
    return f"{number.normalize():{'f' if -_SHOWN_DIGITS < digits < _CONTEXT.prec else 'e'}}"


async def _calculate(arguments: Arguments) -> Result:
    return Result(calculate(arguments["expression"]))


CALCULATE = Tool(
    "calculate",
    "Work out an arithmetic expression exactly.",
    takes(expression=text("Numbers and + - * / ** ( ) only.")),
    _calculate,
    tags=("math",),
    read_only=True,
    useful_for=lambda request: bool(_OPERATION.search(request) and _HARD_NUMBERS.search(request)),
    stands_in_for=r"(?i)^calc(?:ulate|ulator)?$",
)
