//! Spark's conversions: text beside a number is read as a number, and what cannot be converted is null.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::functions::expr_fn::{floor, nullif, round, to_char};
use datafusion::functions_nested::expr_fn::array_to_string;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit, try_cast, when};

use crate::dialect::is_text;

/// Holds any BIGINT, and a fraction, exactly.
const EXACT: DataType = DataType::Decimal128(38, 18);

pub(crate) fn coerce(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let types = Types(schema);
    expr.transform_up(|mut expr| {
        match &mut expr {
            Expr::Cast(cast) => expr = types.cast((*cast.expr).clone(), cast.field.data_type()),
            Expr::TryCast(cast) => expr = types.cast((*cast.expr).clone(), cast.field.data_type()),
            Expr::Between(between) => types.align(&mut [&mut between.expr, &mut between.low, &mut between.high], false),
            Expr::InList(list) => {
                types.align(&mut std::iter::once(&mut *list.expr).chain(&mut list.list).collect::<Vec<_>>(), false)
            }
            Expr::BinaryExpr(binary) => types.binary(binary),
            Expr::ScalarFunction(function) => types.call(function)?,
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    })
}

struct Types<'a>(&'a DFSchema);

impl Types<'_> {
    fn of(&self, expr: &Expr) -> DataType {
        expr.get_type(self.0).unwrap_or(DataType::Null)
    }

    /// Between a number and a time, Spark counts seconds.
    fn cast(&self, value: Expr, to: &DataType) -> Expr {
        let (from, as_double) = (self.of(&value), |value| try_cast(value, DataType::Float64));
        let value = match (&from, to) {
            (_, DataType::Timestamp(..)) if from.is_numeric() => {
                try_cast(round(vec![as_double(value) * lit(1e6)]), DataType::Int64)
            }
            (DataType::Timestamp(_, zone), _) if to.is_numeric() => {
                let micros =
                    try_cast(value, DataType::Timestamp(arrow::datatypes::TimeUnit::Microsecond, zone.clone()));
                let seconds = as_double(try_cast(micros, DataType::Int64)) / lit(1e6);
                if to.is_integer() { floor(seconds) } else { seconds }
            }
            (DataType::Timestamp(..), _) if is_text(to) => to_char(
                try_cast(value, DataType::Timestamp(arrow::datatypes::TimeUnit::Microsecond, None)),
                lit("%F %T%.f"),
            ),
            _ if is_text(&from) && to.is_integer() => try_cast(value, EXACT),
            _ => value,
        };
        try_cast(value, to.clone())
    }

    /// Gives the text among `operands` the type of the first that is not text, and makes decimals beside a float floats.
    fn align(&self, operands: &mut [&mut Expr], arithmetic: bool) {
        let kinds: Vec<DataType> = operands.iter().map(|operand| self.of(operand)).collect();
        let is_id = |operand: &&mut Expr| matches!(**operand, Expr::Literal(datafusion::common::ScalarValue::Int64(Some(value)), _) if value.unsigned_abs() >= 1 << 53);
        let target =
            match kinds.iter().find(|kind| kind.is_numeric() || kind.is_temporal() || **kind == DataType::Boolean) {
                Some(_) if !arithmetic && operands.iter().any(is_id) => EXACT,
                Some(other) if other.is_numeric() => DataType::Float64,
                Some(other) if !arithmetic => other.clone(),
                None if arithmetic => DataType::Float64,
                _ => return,
            };
        let floats = kinds.iter().any(|kind| kind.is_floating() || is_text(kind));
        for (operand, kind) in operands.iter_mut().zip(&kinds) {
            if is_text(kind) || (floats && kind.is_decimal() && target == DataType::Float64) {
                **operand = try_cast(operand.clone(), target.clone());
            }
        }
    }

    fn binary(&self, BinaryExpr { left, op, right }: &mut BinaryExpr) {
        use Operator::*;
        let arithmetic = matches!(op, Plus | Minus | Multiply | Divide | Modulo);
        if arithmetic || matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) {
            self.align(&mut [left, right], arithmetic);
        }
        if *op == StringConcat {
            [&mut **left, &mut **right].into_iter().for_each(|part| self.scalar_as_text(part));
        }
        if *op == Divide && self.of(left).is_integer() && self.of(right).is_integer() {
            **left = try_cast((**left).clone(), DataType::Float64);
        }
        if matches!(op, Divide | Modulo) && self.of(right).is_numeric() {
            **right = nullif((**right).clone(), try_cast(lit(0), self.of(right)));
        }
    }

    fn call(&self, function: &mut ScalarFunction) -> Result<()> {
        let has_text = function.args.iter().any(|argument| is_text(&self.of(argument)));
        match (function.func.name(), &mut function.args[..]) {
            // `list[i]` counts from 0.
            ("array_element", [_, index]) => {
                *index =
                    when(index.clone().gt_eq(lit(0)), try_cast(index.clone(), DataType::Int64) + lit(1i64)).end()?
            }
            ("coalesce" | "nvl", arguments) if has_text => {
                arguments.iter_mut().for_each(|argument| self.scalar_as_text(argument))
            }
            ("greatest" | "least" | "nullif" | "coalesce" | "nvl", arguments) => {
                self.align(&mut arguments.iter_mut().collect::<Vec<_>>(), false)
            }
            ("abs" | "round" | "floor" | "ceil" | "sqrt" | "ln" | "power", [value, ..]) => {
                self.align(&mut [value], true)
            }
            ("concat_ws", [separator, parts @ ..]) => {
                for list in parts.iter_mut().filter(|part| matches!(self.of(part), DataType::List(_))) {
                    *list = array_to_string(list.clone(), separator.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn scalar_as_text(&self, value: &mut Expr) {
        let kind = self.of(value);
        if kind.is_numeric() || kind.is_temporal() || kind == DataType::Boolean {
            *value = self.cast(value.clone(), &DataType::Utf8);
        }
    }
}
