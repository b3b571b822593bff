//! What each page shows, made from the shared caches. Each has a bounded size, however large the fleet.

mod fleet;
mod matrix;
mod rollouts;
mod scaling;
mod workload;

use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::Problem;
use super::viewer::Visible;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum View {
    Fleet,
    Workloads,
    Workload,
    Rollouts,
    Scaling,
    Plan,
}

/// A page's URL. An empty filter lets all through.
#[derive(Deserialize)]
pub(super) struct Params {
    view: View,
    #[serde(flatten)]
    filters: Filters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filters {
    /// Words that the kind, the namespace or the name must have.
    q: String,
    namespace: String,
    kind: String,
    cluster: String,
    state: String,
    page: String,
    /// One workload.
    id: String,
}

impl Filters {
    fn search(&self) -> impl Fn(&eskadra_api::TemplateKey) -> bool {
        let words = Vec::from_iter(self.q.split_whitespace().take(MAX_WORDS).map(str::to_lowercase));
        move |key| {
            words.is_empty() || {
                let text = key.title().to_lowercase();
                words.iter().all(|word| text.contains(word))
            }
        }
    }
}

const MAX_WORDS: usize = 16;

pub(super) async fn make(visible: Visible<'_>, Params { view, filters }: &Params) -> Result<Value, Problem> {
    match view {
        View::Fleet => fleet::make(visible).await,
        View::Workloads => matrix::make(visible, filters).await,
        View::Workload => workload::make(visible, &filters.id).await,
        View::Rollouts => rollouts::make(visible, filters).await,
        View::Scaling => scaling::make(visible, filters).await,
        View::Plan => {
            let clusters = visible.list(&visible.live.clusters, |_| true).await?;
            Ok(json!({"members": Vec::from_iter(clusters.iter().map(|cluster| &cluster.key.name))}))
        }
    }
}
