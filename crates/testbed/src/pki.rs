//! Keys and certificates of one cluster. Each cluster has a CA of its own, so one's credentials open no other.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde_json::{Value, json};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Writes the server's keys into `folder`, and returns an administrator's kubeconfig.
pub(crate) fn create(folder: &Path, name: &str, server: &str) -> anyhow::Result<Value> {
    let mut authority = params(&format!("{name}-ca"), &[])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let issue = |mut params: CertificateParams, purpose| {
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        anyhow::Ok((params.signed_by(&key, &authority)?.pem(), key.serialize_pem()))
    };

    let (certificate, key) =
        issue(params("kube-apiserver", &["127.0.0.1", "localhost"])?, ExtendedKeyUsagePurpose::ServerAuth)?;
    let token_key = KeyPair::generate()?;
    fs::create_dir_all(folder)?;
    for (file, pem) in [
        ("ca.crt", authority.pem()),
        ("tls.crt", certificate),
        ("tls.key", key),
        ("sa.key", token_key.serialize_pem()),
        ("sa.pub", token_key.public_key_pem()),
    ] {
        write_private(&folder.join(file), &pem)?;
    }

    let mut admin = params("admin", &[])?;
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let (certificate, key) = issue(admin, ExtendedKeyUsagePurpose::ClientAuth)?;
    let encode = |pem: String| BASE64_STANDARD.encode(pem);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": encode(authority.pem())}}],
        "users": [{"name": name, "user": {"client-certificate-data": encode(certificate), "client-key-data": encode(key)}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }))
}

fn params(common_name: &str, hosts: &[&str]) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(|host| (*host).to_owned()).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + 365 * DAY).into();
    Ok(params)
}

pub(crate) fn write_private(path: &Path, text: &str) -> std::io::Result<()> {
    fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?.write_all(text.as_bytes())
}
