//! One step of a JSON patch. Unlike RFC 6902 and its libraries, Karmada lets a negative index count from the end.

use eskadra_api::overrides::Operator;
use serde_json::Value;

use crate::budget::{Budget, Exceeded};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the path must start with a slash")]
    NotAPointer,
    #[error("its parent does not exist")]
    NoParent,
    #[error("there is no such field")]
    NoField,
    #[error("there is no such position in the list")]
    NoPosition,
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
}

pub(crate) fn apply(
    document: &mut Value,
    pointer: &str,
    operator: Operator,
    value: Value,
    budget: &mut Budget,
) -> Result<(), Error> {
    let mut tokens = tokens(pointer)?;
    budget.spend(pointer.len())?;
    budget.place(&value, tokens.len())?;
    let last = tokens.pop().unwrap_or_default();
    match tokens.iter().try_fold(document, |node, token| child(node, token)) {
        Some(Value::Object(map)) => match operator {
            Operator::Add => drop(map.insert(last, value)),
            Operator::Replace => *map.get_mut(&last).ok_or(Error::NoField)? = value,
            Operator::Remove => drop(map.remove(&last).ok_or(Error::NoField)?),
        },
        Some(Value::Array(list)) => {
            // The items behind it are moved.
            budget.scan(if last == "-" || operator == Operator::Replace { 0 } else { size_of_val(&list[..]) })?;
            edit_list(list, &last, operator, value)?;
        }
        _ => return Err(Error::NoParent),
    }
    Ok(())
}

pub(crate) fn tokens(pointer: &str) -> Result<Vec<String>, Error> {
    let tokens = pointer.strip_prefix('/').ok_or(Error::NotAPointer)?.split('/');
    Ok(tokens.map(|token| token.replace("~1", "/").replace("~0", "~")).collect())
}

pub(crate) fn edit_list<T>(list: &mut Vec<T>, token: &str, operator: Operator, value: T) -> Result<(), Error> {
    let at = |positions| position(token, positions).ok_or(Error::NoPosition);
    let length = list.len();
    match operator {
        Operator::Add if token == "-" => list.push(value),
        Operator::Add => list.insert(at(length + 1)?, value),
        Operator::Replace => list[at(length)?] = value,
        Operator::Remove => drop(list.remove(at(length)?)),
    }
    Ok(())
}

fn child<'a>(node: &'a mut Value, token: &str) -> Option<&'a mut Value> {
    match node {
        Value::Object(map) => map.get_mut(token),
        Value::Array(list) => position(token, list.len()).and_then(|index| list.get_mut(index)),
        _ => None,
    }
}

pub(crate) fn position(token: &str, positions: usize) -> Option<usize> {
    let index: isize = token.parse().ok()?;
    let from_start = if index < 0 { positions.checked_add_signed(index)? } else { index.unsigned_abs() };
    (from_start < positions).then_some(from_start)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 512, ..ProptestConfig::default() })]

        #[test]
        fn a_failed_step_changes_nothing(pointer in "(/(a|b|-|-?[0-3]|-?9{19,20}|~1|)){0,4}|/?.{0,12}", operator in 0..3usize) {
            let before = json!({"a": [{"b": 1}, [2]], "b": {"a": null}});
            let mut after = before.clone();
            let operator = [Operator::Add, Operator::Replace, Operator::Remove][operator];
            let result = apply(&mut after, &pointer, operator, json!("new"), &mut Budget::default());
            prop_assert_eq!(result.is_err(), before == after);
        }
    }
}
