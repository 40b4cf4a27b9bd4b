//! `mlir::AffineExpr`, `AffineMap` and `IntegerSet` (AffineExpr.h, AffineMap.h, IntegerSet.h).

use super::{Context, Damage, Result};
use crate::layout::names;
use crate::target::Addr;

/// Each is printed by name, so their count is bounded though they take no memory.
const MAX_INPUTS: u64 = 1 << 20;

/// A handle that may be null or wild; reading it tells.
#[derive(Clone, Copy)]
pub struct AffineExpr<'c> {
    cx: &'c Context,
    addr: Addr,
}

super::view!(AffineExpr);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AffineOp {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

#[derive(Clone, Copy)]
pub enum AffineExprKind<'c> {
    Binary(AffineOp, AffineExpr<'c>, AffineExpr<'c>),
    Constant(i64),
    Dim(u64),
    Symbol(u64),
}

impl<'c> AffineExpr<'c> {
    pub fn new(cx: &'c Context, addr: Addr) -> Self {
        Self { cx, addr }
    }

    pub fn kind(self) -> Result<AffineExprKind<'c>> {
        const OPS: [AffineOp; 5] =
            [AffineOp::Add, AffineOp::Mul, AffineOp::Mod, AffineOp::FloorDiv, AffineOp::CeilDiv];
        let Self { cx, addr } = self;
        let invalid = Damage::not_a("affine expr", addr);
        let header = cx.with_record(names::AFFINE_EXPR, addr, |expr| {
            Ok((expr.pointer("context")?, expr.number("kind")?))
        });
        let number = |class, field| cx.with_record(class, addr, |expr| expr.number(field));
        let (context, kind) = header.map_err(|cause| invalid.clone().unless_lost(cause))?;
        match kind {
            _ if context != cx.addr() => Err(invalid),
            op @ 0..5 => cx.with_record(names::AFFINE_BINARY, addr, |expr| {
                let side = |field| Ok::<_, Damage>(Self::new(cx, expr.pointer(field)?));
                Ok(AffineExprKind::Binary(OPS[op as usize], side("lhs")?, side("rhs")?))
            }),
            5 => Ok(AffineExprKind::Constant(number(names::AFFINE_CONSTANT, "constant")? as i64)),
            6 => Ok(AffineExprKind::Dim(number(names::AFFINE_DIM, "position")?)),
            7 => Ok(AffineExprKind::Symbol(number(names::AFFINE_DIM, "position")?)),
            _ => Err(invalid),
        }
    }

    pub fn as_constant(self) -> Option<i64> {
        match self.kind() {
            Ok(AffineExprKind::Constant(value)) => Some(value),
            _ => None,
        }
    }
}

pub struct AffineMap<'c> {
    pub dims: u64,
    pub symbols: u64,
    pub results: Vec<AffineExpr<'c>>,
}

impl<'c> AffineMap<'c> {
    pub fn at(cx: &'c Context, addr: Addr) -> Result<Self> {
        let invalid = Damage::not_a("affine map", addr);
        cx.with_record(names::AFFINE_MAP, addr.non_null().ok_or(invalid.clone())?, |map| {
            let (dims, symbols) = (map.number("numDims")?, map.number("numSymbols")?);
            if map.pointer("context")? != cx.addr() || dims.max(symbols) > MAX_INPUTS {
                return Err(invalid);
            }
            let results = cx.handles((map.end(), map.number("numResults")?), AffineExpr::new)?;
            Ok(Self { dims, symbols, results })
        })
    }

    pub fn is_identity(&self) -> bool {
        self.results.len() as u64 == self.dims
            && (self.results.iter().zip(0..))
                .all(|(result, i)| matches!(result.kind(), Ok(AffineExprKind::Dim(d)) if d == i))
    }
}

pub struct IntegerSet<'c> {
    pub dims: u64,
    pub symbols: u64,
    /// Each expression, and whether it must equal zero rather than be at least zero.
    pub constraints: Vec<(AffineExpr<'c>, bool)>,
}

impl<'c> IntegerSet<'c> {
    pub fn at(cx: &'c Context, addr: Addr) -> Result<Self> {
        let invalid = Damage::not_a("integer set", addr);
        cx.with_record(names::INTEGER_SET, addr.non_null().ok_or(invalid.clone())?, |set| {
            let (dims, symbols) = (set.number("dimCount")?, set.number("symbolCount")?);
            let (constraints, (flags, count)) = (set.span("constraints")?, set.span("eqFlags")?);
            if constraints.1 != count || dims.max(symbols) > MAX_INPUTS {
                return Err(invalid);
            }
            let flags = cx.elements(flags, count, 1)?;
            let constraints = (cx.handles(constraints, AffineExpr::new)?.into_iter())
                .zip(flags.iter().map(|&flag| flag != 0));
            Ok(Self { dims, symbols, constraints: constraints.collect() })
        })
    }
}
