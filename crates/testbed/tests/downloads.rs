//! The download route for the Kubernetes tools, against a local mirror with the official layout.
#![cfg(test)]

use std::fs;
use std::path::Path;

use axum::http::{StatusCode, Uri};
use data_encoding::HEXLOWER;
use eskadra_testbed::output_of;
use eskadra_testbed::tools::{HELM, KUBERNETES, KUBERNETES_PROGRAMS, OFFICIAL_ETCD, Source, Tools, architecture};
use sha2::{Digest, Sha256};
use tokio::process::Command;

fn checksum(file: &Path) -> String {
    HEXLOWER.encode(&Sha256::digest(fs::read(file).unwrap()))
}

/// Fills `root` with programs that print their own name, and serves it.
async fn mirror(root: &Path) -> Source {
    let arch = architecture().unwrap();
    let program = |folder: &Path, name: &str| {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(name), format!("#!/bin/sh\necho {name}\n")).unwrap();
        folder.join(name)
    };
    for name in KUBERNETES_PROGRAMS {
        let file = program(&root.join(format!("kubernetes/v{}/bin/linux/{arch}", *KUBERNETES)), name);
        fs::write(file.with_extension("sha256"), checksum(&file)).unwrap();
    }
    let (etcd, helm) = (format!("etcd-v{OFFICIAL_ETCD}-linux-{arch}"), format!("helm-v{HELM}-linux-{arch}.tar.gz"));
    for (name, release, folder, archive, sums) in [
        ("etcd", format!("etcd/v{OFFICIAL_ETCD}"), etcd.clone(), format!("{etcd}.tar.gz"), "SHA256SUMS".to_owned()),
        ("helm", "helm".to_owned(), format!("linux-{arch}"), helm.clone(), format!("{helm}.sha256sum")),
    ] {
        let release = root.join(release);
        program(&release.join(&folder), name);
        output_of(Command::new("tar").args(["--mode=755", "-czf", &archive, &folder]).current_dir(&release))
            .await
            .unwrap();
        fs::write(release.join(sums), format!("0000  other.zip\n{}  {archive}\n", checksum(&release.join(&archive))))
            .unwrap();
    }

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, root) = (format!("http://{}", listener.local_addr().unwrap()), root.to_owned());
    let files = async move |uri: Uri| fs::read(root.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(files)).into_future());
    Source::mirror(&url)
}

#[tokio::test]
async fn a_tampered_download_is_refused_and_a_sound_one_runs() {
    let (served, installed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let source = mirror(served.path()).await;
    let kubectl =
        served.path().join(format!("kubernetes/v{}/bin/linux/{}/kubectl", *KUBERNETES, architecture().unwrap()));
    let sound = fs::read(&kubectl).unwrap();

    fs::write(&kubectl, "tampered").unwrap();
    let refusal = Tools::install(&source, installed.path()).await.err().unwrap().to_string();
    assert!(refusal.ends_with("kubectl does not match its published checksum"), "{refusal}");

    fs::write(&kubectl, sound).unwrap();
    let tools = Tools::install(&source, installed.path()).await.unwrap();
    for name in KUBERNETES_PROGRAMS.into_iter().chain(["etcd", "helm"]) {
        assert_eq!(output_of(&mut Command::new(tools.bin().join(name))).await.unwrap().trim(), name);
    }

    fs::remove_file(&kubectl).unwrap();
    assert!(Tools::install(&source, installed.path()).await.is_ok(), "a finished install fetches nothing again");
}
