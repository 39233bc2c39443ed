//! Delta's type widening: which changes it allows, and which one some values call for.

use landfall_contract::Type;

use super::shape::{Shape, kind};

/// The type that a column must take to hold the numbers of `shape`, if Delta can widen it to that.
pub(super) fn widened(column: &Type, shape: &Shape) -> Option<Type> {
    let (low, high) = shape.whole_range;
    let (before, after) = shape.places;
    let fits = |max: i64| low >= !max && high <= max;
    let written = match (shape.kinds & (kind::WHOLE | kind::FRACTION | kind::HUGE), column) {
        (0, _) => None,
        (_, Type::Float | Type::Double) => shape.outgrows_float.then_some(Type::Double),
        (kinds, Type::Byte | Type::Short | Type::Int | Type::Long)
            if kinds == kind::WHOLE || (after == 0 && before <= 18) =>
        {
            [
                (i8::MAX.into(), Type::Byte),
                (i16::MAX.into(), Type::Short),
                (i32::MAX.into(), Type::Int),
                (i64::MAX, Type::Long),
            ]
            .into_iter()
            .find_map(|(max, kind)| fits(max).then_some(kind))
        }
        (kinds, Type::Byte | Type::Short | Type::Int) if kinds & kind::HUGE == 0 && fits(1 << 53) => Some(Type::Double),
        _ => (before + after <= 38)
            .then(|| Type::Decimal { precision: (before + after).max(1) as u8, scale: after as u8 }),
    };
    let wide =
        shape.natives.iter().chain(&written).fold(column.clone(), |wide, next| widest(&wide, next).unwrap_or(wide));
    can_widen(column, &wide).then_some(wide)
}

/// Whether Delta's type widening allows this change.
pub fn can_widen(from: &Type, to: &Type) -> bool {
    from != to && widest(from, to).as_ref() == Some(to)
}

/// The narrowest type that Delta can widen both to.
pub(super) fn widest(a: &Type, b: &Type) -> Option<Type> {
    let rank = |of: &Type| [Type::Byte, Type::Short, Type::Int, Type::Long].iter().position(|integer| integer == of);
    let places = |of: &Type| match of {
        Type::Decimal { precision, scale } => Some((precision - scale, *scale)),
        _ => rank(of).map(|rank| (if rank < 3 { 10 } else { 20 }, 0)),
    };
    let in_double = |of: &Type| matches!(of, Type::Byte | Type::Short | Type::Int | Type::Float | Type::Double);
    match (a, b) {
        _ if a == b => Some(a.clone()),
        _ if rank(a).is_some() && rank(b).is_some() => Some(if rank(a) > rank(b) { a.clone() } else { b.clone() }),
        _ if in_double(a) && in_double(b) => Some(Type::Double),
        (Type::Date, Type::TimestampNtz) | (Type::TimestampNtz, Type::Date) => Some(Type::TimestampNtz),
        _ => {
            let (a, b) = (places(a)?, places(b)?);
            let (before, scale) = (a.0.max(b.0), a.1.max(b.1));
            (before + scale <= 38).then_some(Type::Decimal { precision: before + scale, scale })
        }
    }
}
