//! Spark's implicit conversions: text beside a number is read as a number, and what cannot be converted is null.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::functions::expr_fn::nullif;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, TryCast, lit, try_cast};

use crate::dialect::is_text;

pub(crate) fn coerce(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let kind = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
    // Gives the text among `operands` the type of the first that is not text.
    let align = |operands: &mut [&mut Expr], arithmetic: bool| {
        let other = operands
            .iter()
            .map(|operand| kind(operand))
            .find(|kind| kind.is_numeric() || kind.is_temporal() || *kind == DataType::Boolean);
        let target = match other {
            Some(other) if other.is_numeric() => DataType::Float64,
            Some(other) if !arithmetic => other,
            None if arithmetic => DataType::Float64,
            _ => return,
        };
        for operand in operands.iter_mut().filter(|operand| is_text(&kind(operand))) {
            **operand = try_cast(operand.clone(), target.clone());
        }
    };
    expr.transform_up(|mut expr| {
        match &mut expr {
            Expr::Cast(cast) => expr = Expr::TryCast(TryCast { expr: cast.expr.clone(), field: cast.field.clone() }),
            Expr::Between(between) => align(&mut [&mut between.expr, &mut between.low, &mut between.high], false),
            Expr::InList(list) => {
                align(&mut std::iter::once(&mut *list.expr).chain(&mut list.list).collect::<Vec<_>>(), false)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                use Operator::*;
                let arithmetic = matches!(op, Plus | Minus | Multiply | Divide | Modulo);
                if arithmetic || matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) {
                    align(&mut [left, right], arithmetic);
                }
                if *op == Divide && kind(left).is_integer() && kind(right).is_integer() {
                    **left = try_cast((**left).clone(), DataType::Float64);
                }
                if matches!(op, Divide | Modulo) && kind(right).is_numeric() {
                    **right = nullif((**right).clone(), try_cast(lit(0), kind(right)));
                }
            }
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    })
}
