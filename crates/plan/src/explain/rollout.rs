//! A rollout's stages, for people.

use eskadra_api::rollout::{Phase, RolloutReport};

use super::{Row, Tone, row};

pub fn tone(phase: Phase) -> Tone {
    match phase {
        Phase::Complete => Tone::Good,
        Phase::Pending | Phase::Skipped => Tone::Faint,
        Phase::Failed | Phase::RolledBack | Phase::Blocked | Phase::WaitingForMember => Tone::Bad,
        _ => Tone::Changing,
    }
}

pub fn rows(report: &RolloutReport) -> Vec<Row> {
    let name = |revision: &Option<String>| revision.clone().unwrap_or_else(|| "-".to_owned());
    let stable = report.stable_revision.as_ref().filter(|_| report.stable_revision != report.revision);
    let about = format!(
        "{}{}",
        report.policy,
        stable.map(|stable| format!("; {stable} is the last good one")).unwrap_or_default()
    );
    let mut rows = vec![row(Tone::Plain, ["newest", &name(&report.revision), "", &about])];
    for stage in &report.stages {
        let is_own = matches!(stage.phase, Phase::Soaking | Phase::Complete) || stage.clusters.is_empty();
        let said = if is_own { stage.message.clone() } else { stage.gates.join(", ") };
        rows.push(Row {
            is_heading: true,
            ..row(tone(stage.phase), [&stage.name, "", &stage.phase.to_string(), &said])
        });
        for cluster in &stage.clusters {
            // The rollout's own message is shown once.
            let message =
                if report.phase.has_failed() && cluster.phase == report.phase { "" } else { &cluster.message };
            let cells: [&str; 4] =
                [&format!("  {}", cluster.name), &name(&cluster.revision), &cluster.phase.to_string(), message];
            rows.push(row(tone(cluster.phase), cells));
        }
    }
    rows
}
