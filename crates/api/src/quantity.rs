//! Exact arithmetic on Kubernetes quantities, which the API carries as text.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A quantity as the API holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Quantity {
    Whole(i64),
    /// Only an override leaves one, as a server stores it as text.
    Fraction(f64),
    Text(String),
}

impl Quantity {
    pub fn amount(&self) -> Result<Amount, InvalidQuantity> {
        match self {
            Self::Whole(units) => Ok(Amount(i128::from(*units) * 1000)),
            Self::Fraction(units) => units.to_string().parse(),
            Self::Text(text) => text.trim().parse(),
        }
    }
}

impl From<Amount> for Quantity {
    fn from(amount: Amount) -> Self {
        Self::Text(amount.to_string())
    }
}

/// Whether a resource is a device or the like, of which a node has few or none.
pub fn is_extended(resource: &str) -> bool {
    resource.contains('/')
}

/// Quantities by resource name.
pub type ResourceList = BTreeMap<String, Quantity>;

/// A quantity in thousandths of its unit. Anything finer is rounded away from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(i128);

impl Amount {
    pub const ONE: Self = Self(1000);

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    #[must_use]
    pub fn times(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor.into()))
    }

    pub fn from_thousandths(thousandths: i128) -> Self {
        Self(thousandths)
    }

    pub fn thousandths(self) -> i128 {
        self.0
    }

    pub fn as_units(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("not a quantity, or out of range")]
pub struct InvalidQuantity;

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

impl FromStr for Amount {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        parse(text).map(Self).ok_or(InvalidQuantity)
    }
}

fn parse(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    let (factor, exponent): (u128, i64) = match (position(&BINARY), position(&DECIMAL)) {
        (Some(step), _) => (1 << (10 * (step + 1)), 0),
        (_, Some(step)) => (1, 3 * i64::try_from(step).ok()? - 9),
        _ => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()),
    };
    let shift = exponent + 3 - i64::try_from(fraction.len()).ok()?;
    let scale = 10u128.checked_pow(u32::try_from(shift.unsigned_abs()).ok()?)?;
    let scaled = digits.checked_mul(factor)?;
    let thousandths =
        i128::try_from(if shift < 0 { scaled.div_ceil(scale) } else { scaled.checked_mul(scale)? }).ok()?;
    Some(if text.starts_with('-') { -thousandths } else { thousandths })
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let (mut units, mut suffix) = (self.0 / 1000, "");
        // Below a mebibyte this is more likely a count of cores or pods, which reads best as it is.
        if units >= 1 << 20 {
            for next in BINARY {
                if units % 1024 != 0 {
                    break;
                }
                (units, suffix) = (units / 1024, next);
            }
        }
        write!(f, "{units}{suffix}")
    }
}

/// Amounts by resource name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources(BTreeMap<String, Amount>);

impl Resources {
    /// Leaves out what is not a quantity; an API server admits none such in a pod or a node.
    pub fn from_list(list: &ResourceList) -> Self {
        Self(list.iter().filter_map(|(name, quantity)| Some((name.clone(), quantity.amount().ok()?))).collect())
    }

    /// Leaves out zeros.
    pub fn to_list(&self) -> ResourceList {
        let amounts = self.0.iter().filter(|(_, amount)| amount.0 != 0);
        amounts.map(|(name, amount)| (name.clone(), (*amount).into())).collect()
    }

    pub fn to_list_with_zeros(&self) -> ResourceList {
        self.0.iter().map(|(name, amount)| (name.clone(), (*amount).into())).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// 0 for a resource that it does not name.
    pub fn get(&self, name: &str) -> Amount {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// How many times the other fits into it.
    pub fn fits(&self, other: &Self) -> u64 {
        let counts =
            other.0.iter().filter(|(_, amount)| amount.0 > 0).map(|(name, amount)| self.get(name).0.max(0) / amount.0);
        counts.min().and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX)
    }

    /// Subtracts the other a number of times, down to 0.
    pub fn take(&mut self, other: &Self, times: u64) {
        for (name, mine) in &mut self.0 {
            mine.0 = mine.0.saturating_sub(other.get(name).times(times).0).max(0);
        }
    }

    pub fn set(&mut self, name: &str, amount: Amount) {
        self.0.insert(name.to_owned(), amount);
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, Amount::plus);
    }

    pub fn times(&self, factor: u64) -> Self {
        Self(self.0.iter().map(|(name, amount)| (name.clone(), amount.times(factor))).collect())
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, Amount::max);
    }

    pub fn lower_to(&mut self, other: &Self) {
        self.0.iter_mut().for_each(|(name, mine)| *mine = other.get(name).min(*mine));
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        self.0.iter().any(|(name, mine)| *mine > other.get(name))
    }

    /// Takes the other's amount for each resource that it names.
    pub fn overlay(&mut self, other: &Self) {
        self.combine(other, |_, theirs| theirs);
    }

    fn combine(&mut self, other: &Self, merge: impl Fn(Amount, Amount) -> Amount) {
        for (name, theirs) in &other.0 {
            match self.0.get_mut(name) {
                Some(mine) => *mine = merge(*mine, *theirs),
                None => self.set(name, *theirs),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn spellings_of_one_amount_agree() {
        for (text, canonical) in [
            ("0.5", "500m"),
            (".5", "500m"),
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("2e3", "2000"),
            ("1E", "976562500000000Ki"),
            ("1n", "1m"),
            ("-2k", "-2000"),
            ("2048", "2048"),
        ] {
            assert_eq!(text.parse::<Amount>().unwrap().to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "Mi", ".", "1.2.3", "1 Gi", "1gi", "--1", "1e", "1e999999999"] {
            assert_eq!(text.parse::<Amount>(), Err(InvalidQuantity), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_parses_survives_printing(text in "[+-]?[0-9.]{0,45}([numkMGTPE]i?|e-?[0-9]{1,12})?|.{0,8}") {
            if let Ok(amount) = text.parse::<Amount>() {
                prop_assert_eq!(amount.to_string().parse(), Ok(amount));
            }
        }
    }
}
