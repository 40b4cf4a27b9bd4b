//! The rules about order and blocks, on a list of ops that is written out.

use super::*;

const BLOCK: u64 = 100;

struct State(Vec<NodeFacts>);

impl Reader for State {
    fn node(&self, at: Addr) -> Option<NodeFacts> {
        self.0.iter().find(|it| it.addr() == at).copied()
    }

    fn differ_by_cache(&self, _: Addr, _: Addr) -> bool {
        false
    }
}

/// A block with these ops, each of which is its own name.
fn block(ops: &[u64]) -> State {
    let mut nodes = vec![NodeFacts::default(); ops.len() + 1];
    for ((node, &op), &previous) in nodes.iter_mut().zip(ops).zip([0].iter().chain(ops)) {
        (node.op.addr, node.op.name, node.list, node.previous) = (op, op, BLOCK, previous);
    }
    nodes[ops.len()].op.addr = BLOCK;
    State(nodes)
}

/// The ops that an attempt has moved unannounced. It has made those that are new, and erased those
/// that are gone, through its rewriter.
fn moved(before: &[u64], after: &[u64], told: &[u64]) -> Vec<u64> {
    let (old, new) = (block(before), block(after));
    let mut all: Vec<_> = before.iter().chain(after).map(|&it| Addr(it)).collect();
    all.sort();
    all.dedup();
    let made = all.iter().filter(|&&it| old.node(it).is_none());
    let gone = all.iter().filter(|&&it| new.node(it).is_none());
    let deeds = Deeds {
        hears: true,
        is_complete: true,
        notices: told.iter().map(|&it| (Notice::Inserted, Addr(it))).collect(),
        made: made.map(|&it| (it, it)).collect(),
        destroyed: gone
            .map(|&at| Destroyed { at, name: at, was_announced: true, was_made: false })
            .collect(),
        nodes: all
            .iter()
            .map(|&it| [old.node(it), new.node(it)])
            .filter(|it| it[0] != it[1])
            .collect(),
        ..Deeds::default()
    };
    let changes = judge(&deeds, Result::Applied, &new).map(|it| it.1).unwrap_or_default();
    changes.into_iter().map(|it| it.1.0).collect()
}

#[test]
fn an_op_that_gains_or_loses_neighbours_has_not_moved() {
    assert_eq!(moved(&[1, 2, 3, 4], &[1, 7, 8, 4], &[]), [0; 0]);
    assert_eq!(moved(&[1, 2, 3], &[7, 3], &[]), [0; 0]);
    assert_eq!(moved(&[1, 2, 3, 4], &[4, 1, 7, 3], &[4]), [0; 0]);
}

#[test]
fn a_move_within_a_block_is_seen_among_other_changes() {
    assert!(moved(&[1, 2, 3], &[3, 1, 2], &[]).contains(&3));
    assert!(moved(&[1, 2, 3, 4], &[1, 7, 4, 3], &[]).contains(&4));
    assert!(!moved(&[1, 2, 3, 4], &[2, 1, 4, 3], &[2]).is_empty());
}
