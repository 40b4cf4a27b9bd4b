//! The syntax of affine expressions, maps and sets.

use super::term::{Printer, Spelling};
use crate::ir::{AffineExpr, AffineExprKind, AffineMap, AffineOp, IntegerSet, Result};

impl<'c> Printer<'c> {
    pub fn affine_map(&mut self, map: &AffineMap<'c>) {
        self.affine_inputs(map.dims, map.symbols);
        self.out.text(" -> (");
        self.list(map.results.iter().copied(), Self::affine_expr);
        self.out.push(b')');
    }

    pub fn integer_set(&mut self, set: &IntegerSet<'c>) {
        self.affine_inputs(set.dims, set.symbols);
        self.out.text(" : (");
        self.list(&set.constraints, |p, &(expr, is_equality)| {
            p.affine_expr(expr);
            p.out.text(if is_equality { " == 0" } else { " >= 0" });
        });
        self.out.push(b')');
    }

    fn affine_inputs(&mut self, dims: u64, symbols: u64) {
        self.out.push(b'(');
        self.list(0..dims, |p, dim| p.out.display(format_args!("d{dim}")));
        self.out.push(b')');
        if symbols > 0 {
            self.out.push(b'[');
            self.list(0..symbols, |p, symbol| p.out.display(format_args!("s{symbol}")));
            self.out.push(b']');
        }
    }

    pub fn affine_expr(&mut self, expr: AffineExpr<'c>) {
        self.term(expr.addr(), Spelling::AffineExpr, |p| p.spell_affine(expr));
    }

    /// In parentheses, unless it is a single name or number.
    fn affine_operand(&mut self, expr: AffineExpr<'c>) {
        self.term(expr.addr(), Spelling::AffineOperand, |p| {
            let is_binary = matches!(expr.kind()?, AffineExprKind::Binary(..));
            p.out.text(if is_binary { "(" } else { "" });
            p.affine_expr(expr);
            p.out.text(if is_binary { ")" } else { "" });
            Ok(())
        });
    }

    fn spell_affine(&mut self, expr: AffineExpr<'c>) -> Result<()> {
        match expr.kind()? {
            AffineExprKind::Constant(value) => self.out.number(value),
            AffineExprKind::Dim(position) => self.out.display(format_args!("d{position}")),
            AffineExprKind::Symbol(position) => self.out.display(format_args!("s{position}")),
            AffineExprKind::Binary(AffineOp::Mul, lhs, rhs) if rhs.as_constant() == Some(-1) => {
                self.out.push(b'-');
                self.affine_operand(lhs);
            }
            AffineExprKind::Binary(op, lhs, rhs) => {
                let operator = match op {
                    AffineOp::Add => return self.affine_sum(lhs, rhs),
                    AffineOp::Mul => " * ",
                    AffineOp::Mod => " mod ",
                    AffineOp::FloorDiv => " floordiv ",
                    AffineOp::CeilDiv => " ceildiv ",
                };
                self.affine_operand(lhs);
                self.out.text(operator);
                self.affine_operand(rhs);
            }
        }
        Ok(())
    }

    /// Adding a negative constant, or a negative multiple, reads as a subtraction.
    fn affine_sum(&mut self, lhs: AffineExpr<'c>, rhs: AffineExpr<'c>) -> Result<()> {
        self.affine_expr(lhs);
        let (term, factor) = match rhs.kind()? {
            AffineExprKind::Binary(AffineOp::Mul, term, factor) => {
                (Some(term), factor.as_constant())
            }
            _ => (None, rhs.as_constant()),
        };
        let Some(factor) = factor.filter(|&factor| factor < 0) else {
            self.out.text(" + ");
            self.affine_expr(rhs);
            return Ok(());
        };
        self.out.text(" - ");
        match term {
            None => self.out.number(factor.wrapping_neg()),
            Some(term) if factor == -1 => match term.kind()? {
                AffineExprKind::Binary(AffineOp::Add, ..) => self.affine_operand(term),
                _ => self.affine_expr(term),
            },
            Some(term) => {
                self.affine_operand(term);
                self.out.text(" * ");
                self.out.number(factor.wrapping_neg());
            }
        }
        Ok(())
    }
}
