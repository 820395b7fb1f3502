//! Arithmetic filters. All numbers are floats, and a value that is not a number counts as 0.

use minijinja::Value;

use super::FilterCall;
use crate::error::Result;
use crate::liquid::value;

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    let operation: fn(f64, f64) -> f64 = match call.name {
        "abs" => |a, _| a.abs(),
        "ceil" => |a, _| a.ceil(),
        "floor" => |a, _| a.floor(),
        "round" => round,
        "plus" => |a, b| a + b,
        "minus" => |a, b| a - b,
        "times" => |a, b| a * b,
        "divided_by" if number(call.argument(1)) != 0.0 => |a, b| (a / b).floor(),
        "divided_by" => |a, b| a / b,
        "modulo" => |a, b| (a % b + b) % b,
        "at_least" => f64::max,
        "at_most" => f64::min,
        _ => return Ok(None),
    };
    Ok(Some(operation(number(call.input), number(call.argument(0))).into()))
}

fn number(value: &Value) -> f64 {
    Some(value::to_number(value)).filter(|number| !number.is_nan()).unwrap_or(0.0)
}

/// Rounds to `places` decimals. The decimal point is moved as text, since multiplying would round 1.005 down.
fn round(number: f64, places: f64) -> f64 {
    let shift = |number: f64, places: f64| {
        format!("{number}e{places}").parse().ok().filter(|shifted: &f64| shifted.is_finite())
    };
    shift(number, places.trunc()).and_then(|scaled| shift(scaled.round(), -places.trunc())).unwrap_or(number)
}
