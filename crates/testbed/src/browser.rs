//! Drives a headless Chromium through ChromeDriver, as a person would: with real clicks and keys.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::{Site, eventually, free_port};

/// Chrome comes first, since Ubuntu's AppArmor profile lets only that one use its sandbox.
const PROGRAMS: [&str; 3] = ["google-chrome", "chromium", "chromium-browser"];
const FLAGS: [&str; 9] = [
    "--headless",
    "--window-size=1440,900",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
/// In seconds.
const PATIENCE: u64 = 60;

pub struct Browser {
    driver: Child,
    site: Site,
    session: String,
    _profile: tempfile::TempDir,
}

fn program() -> anyhow::Result<PathBuf> {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let mut places = PROGRAMS.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    places.find(|path| path.is_file()).context("Chromium is not on the PATH")
}

impl Browser {
    pub async fn start() -> anyhow::Result<Self> {
        let (port, profile, mut command) = (free_port()?, tempfile::tempdir()?, Command::new("chromedriver"));
        // In a group of its own, so that the browser's processes can be ended with it.
        command.arg(format!("--port={port}")).env("TMPDIR", profile.path()).stdout(Stdio::null()).process_group(0);
        let driver = command.spawn().context("cannot run chromedriver")?;
        let mut browser = Self { driver, site: Site::at(port)?, session: String::new(), _profile: profile };
        eventually(PATIENCE, async || browser.site.call("/status", &[], None).await).await?;
        // Chromium does not start as root with its sandbox.
        let args = Vec::from_iter(FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")));
        let wanted = json!({"goog:chromeOptions": {"binary": program()?, "args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let started = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}})).await?;
        browser.session = format!("/{}", started["sessionId"].as_str().context("no session")?);
        Ok(browser)
    }

    async fn command(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        let reply = self.site.call(&format!("/session{}{path}", self.session), &[], Some(&body)).await?;
        Ok(serde_json::from_str::<Value>(&reply)?["value"].take())
    }

    pub async fn open(&self, url: &str) -> anyhow::Result<()> {
        self.command("/url", json!({"url": url})).await.map(drop)
    }

    /// The value of an expression in the page, once it has one if it is a promise.
    pub async fn evaluate(&self, expression: &str) -> anyhow::Result<Value> {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// What a person reads in the elements that a selector picks, on one line.
    pub async fn text(&self, selector: &str) -> anyhow::Result<String> {
        let all = format!("[...document.querySelectorAll({})].map((own) => own.innerText).join(' ')", json!(selector));
        Ok(Vec::from_iter(self.evaluate(&all).await?.as_str().unwrap_or_default().split_whitespace()).join(" "))
    }

    /// Waits until they show all of these words at once.
    pub async fn sees(&self, selector: &str, words: &[&str]) -> anyhow::Result<()> {
        eventually(PATIENCE, async || {
            let text = self.text(selector).await?;
            let missing = Vec::from_iter(words.iter().filter(|word| !text.contains(**word)));
            ensure!(missing.is_empty(), "{selector} lacks {missing:?}. The page says: {}", self.text("body").await?);
            Ok(())
        })
        .await
    }

    pub async fn click(&self, selector: &str) -> anyhow::Result<()> {
        self.act_on(selector, "click", json!({})).await
    }

    /// A newline presses Enter.
    pub async fn type_into(&self, selector: &str, text: &str) -> anyhow::Result<()> {
        self.act_on(selector, "value", json!({"text": text})).await
    }

    async fn act_on(&self, selector: &str, action: &str, body: Value) -> anyhow::Result<()> {
        eventually(PATIENCE, async || {
            let found = self.command("/element", json!({"using": "css selector", "value": selector})).await?;
            let id = found.as_object().and_then(|element| element.values().next()?.as_str()).context("no element")?;
            self.command(&format!("/element/{id}/{action}"), body.clone()).await.map(drop)
        })
        .await
    }

    /// Fails if a script has thrown, or has run into the content security policy.
    pub async fn check_console(&self) -> anyhow::Result<()> {
        let log = self.command("/se/log", json!({"type": "browser"})).await?;
        let errors = Vec::from_iter(log.as_array().into_iter().flatten().filter(|entry| entry["source"] != "network"));
        ensure!(errors.is_empty(), "the console has errors: {errors:?}");
        Ok(())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if let Some(group) = self.driver.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
