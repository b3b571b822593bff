//! Prints listings: all at once at first, and then each row that changes.

use std::collections::{BTreeMap, BTreeSet};

use eskadra_api::{ApiKind, GroupKind, ObjectKey};
use eskadra_interpreter::fields;
use eskadra_plan::conceal;
use serde_json::{Value, json};

use super::table::{Listing, Row};
use crate::terminal::{self, Columns};

/// On each object of `-o json` and `-o yaml`: the member that it is from.
const CLUSTER: &str = "eskadra.dev/cluster";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Wide,
    Name,
    Json,
    Yaml,
}

/// The flags that bear on how listings look.
pub(super) struct Style {
    pub output: Option<Format>,
    pub watch: bool,
    pub no_headers: bool,
    pub all_namespaces: bool,
}

pub(super) struct Printer {
    style: Style,
    /// By kind: the names of the columns that its heading has, and their widths.
    layouts: BTreeMap<GroupKind, (Vec<String>, Columns)>,
    /// By member and kind, what was last printed.
    printed: BTreeMap<(String, GroupKind), BTreeMap<ObjectKey, Row>>,
    has_several_kinds: bool,
}

impl Printer {
    pub(super) fn new(style: Style) -> Self {
        Self { style, layouts: BTreeMap::new(), printed: BTreeMap::new(), has_several_kinds: false }
    }

    pub(super) fn first(&mut self, mut listings: Vec<Listing>) -> anyhow::Result<()> {
        let order = Vec::from_iter(listings.iter().map(|listing| listing.kind.group_kind()));
        self.has_several_kinds = BTreeSet::from_iter(&order).len() > 1;
        listings.sort_by_key(|listing| order.iter().position(|kind| *kind == listing.kind.group_kind()));
        if let (Some(format @ (Format::Json | Format::Yaml)), false) = (self.style.output, self.style.watch) {
            let items =
                Vec::from_iter(listings.iter().flat_map(|listing| listing.rows.iter().map(|row| object(listing, row))));
            return terminal::print(&serialise(format, &json!({"apiVersion": "v1", "kind": "List", "items": items}))?);
        }
        for listing in &listings {
            listing.rows.iter().for_each(|row| drop(self.line(listing, row)));
        }
        listings.into_iter().try_for_each(|listing| self.next(listing))
    }

    pub(super) fn next(&mut self, mut listing: Listing) -> anyhow::Result<()> {
        let kind = listing.kind.group_kind();
        let needs_heading = !self.printed.iter().any(|((_, printed_kind), _)| *printed_kind == kind);
        let (is_first, place) = (self.printed.is_empty(), (listing.cluster.clone(), kind.clone()));
        let mut last = self.printed.remove(&place).unwrap_or_default();
        if listing.is_whole {
            let present = BTreeSet::from_iter(listing.rows.iter().map(Row::key));
            let gone = last.iter().filter(|(key, _)| !present.contains(key));
            listing.rows.extend(gone.map(|(_, row)| Row { is_gone: true, ..row.clone() }));
        }
        let mut text = String::new();
        for row in &listing.rows {
            let before = if row.is_gone { last.remove(&row.key()) } else { last.insert(row.key(), row.clone()) };
            if row.is_gone || before.is_none_or(|before| before.object != row.object) {
                text += &match self.style.output {
                    Some(Format::Name) => format!(
                        "{}/{}/{}\n",
                        listing.cluster,
                        prefix(&listing.kind),
                        terminal::one_line(&row.key().name)
                    ),
                    Some(format @ Format::Json) => serialise(format, &object(&listing, row))?,
                    Some(format @ Format::Yaml) => format!("---\n{}", serialise(format, &object(&listing, row))?),
                    Some(Format::Wide) | None => self.line(&listing, row) + "\n",
                };
            }
        }
        if let Some((names, columns)) =
            self.layouts.get(&kind).filter(|_| needs_heading && !text.is_empty() && self.has_headings())
        {
            let headings = Vec::from_iter(names.iter().map(|name| name.to_uppercase()));
            text = format!("{}{}\n{text}", if is_first { "" } else { "\n" }, columns.line(&headings));
        }
        if !needs_heading || !text.is_empty() {
            self.printed.insert(place, last);
        }
        terminal::print(&text)
    }

    fn has_headings(&self) -> bool {
        !self.style.no_headers && matches!(self.style.output, None | Some(Format::Wide))
    }

    /// Members may differ in their columns, so cells go by name, under the first member's headings.
    fn line(&mut self, listing: &Listing, row: &Row) -> String {
        let has_namespace = listing.kind.namespaced && self.style.all_namespaces;
        let (names, columns) = self.layouts.entry(listing.kind.group_kind()).or_insert_with(|| {
            let shown =
                listing.columns.iter().filter(|column| column.priority == 0 || self.style.output == Some(Format::Wide));
            let leading = ["Cluster"].into_iter().chain(has_namespace.then_some("Namespace"));
            let names = Vec::from_iter(leading.chain(shown.map(|column| column.name.as_str())).map(str::to_owned));
            let mut columns = Columns::default();
            columns.fit(&names);
            (names, columns)
        });
        let leading = [listing.cluster.clone()].into_iter().chain(row.key().namespace.filter(|_| has_namespace));
        let of_object = names.iter().skip(1 + usize::from(has_namespace)).map(|name| {
            match listing.columns.iter().zip(&row.cells).find(|(column, _)| column.name == *name).map(|(_, cell)| cell)
            {
                Some(Value::String(text)) if name == "Name" && self.has_several_kinds => {
                    format!("{}/{text}", prefix(&listing.kind))
                }
                Some(Value::String(text)) => text.clone(),
                None | Some(Value::Null) => "<none>".to_owned(),
                Some(other) => other.to_string(),
            }
        });
        let cells = Vec::from_iter(leading.chain(of_object));
        columns.fit(&cells);
        columns.line(&cells) + if row.is_gone { "   (deleted)" } else { "" }
    }
}

fn prefix(kind: &ApiKind) -> String {
    kind.group_kind().to_string().to_lowercase()
}

fn object(listing: &Listing, row: &Row) -> Value {
    let mut object = row.object.clone();
    fields::set(&mut object, &["apiVersion"], listing.kind.api_version());
    fields::set(&mut object, &["kind"], listing.kind.kind.as_ref());
    fields::remove(&mut object, "/metadata", &["managedFields"]);
    conceal(&mut object, None);
    fields::set_annotation(&mut object, CLUSTER, &listing.cluster);
    object
}

fn serialise(format: Format, value: &Value) -> anyhow::Result<String> {
    Ok(if format == Format::Json { format!("{value:#}\n") } else { eskadra_plan::yaml(value)? })
}
