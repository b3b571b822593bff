//! The certificates and keys of a dedicated hub. Nothing here talks to a server or reads a clock.

mod keys;

use std::time::{Duration, SystemTime};

pub use keys::{TokenKey, encryption_configuration};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use x509_parser::certificate::X509Certificate;

const AUTHORITY_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// A certificate is dated back by up to this much, for the sake of clocks that run behind.
const SKEW: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("tls.crt is not a certificate in PEM")]
    NotACertificate,
    #[error("tls.crt is not a CA's certificate")]
    NotAnAuthority,
    #[error("tls.crt has expired")]
    Expired,
    #[error("tls.key is not a PKCS#8 key in PEM; `openssl pkey` converts it, and cert-manager has `encoding: PKCS8`")]
    NotAKey,
    #[error("tls.key is not the key of tls.crt")]
    WrongKey,
    #[error("the system has no random numbers: {0}")]
    Random(#[from] getrandom::Error),
    #[error(transparent)]
    Signing(#[from] rcgen::Error),
}

/// A certificate and its key, in PEM.
#[derive(Clone)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

/// Whom a certificate is for.
#[derive(Default)]
pub struct Subject {
    pub name: String,
    /// Kubernetes takes it for the client's group.
    pub organization: Option<&'static str>,
    /// DNS names and IP addresses. A certificate that has any can serve.
    pub hosts: Vec<String>,
    pub is_client: bool,
}

impl Subject {
    pub fn server(name: &str, hosts: Vec<String>) -> Self {
        Self { name: name.to_owned(), hosts, ..Self::default() }
    }

    pub fn client(name: &str) -> Self {
        Self { name: name.to_owned(), is_client: true, ..Self::default() }
    }

    pub fn administrator(name: &str) -> Self {
        Self { organization: Some("system:masters"), ..Self::client(name) }
    }
}

pub struct Authority {
    /// Its own alone. A server that was given the chain above it would let in whomever the root vouches for.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// A self-signed CA. Made again from its old `key`, it still vouches for all that it has issued.
    pub fn create(name: &str, key: Option<&str>, now: SystemTime) -> Result<Pair, Error> {
        let key = key.map_or_else(|| Ok(keys::new_key()?), read_key)?;
        let mut params = params(&Subject::server(name, Vec::new()), AUTHORITY_LIFETIME, now)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        Ok(Pair { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    pub fn load(pair: &Pair, now: SystemTime) -> Result<Self, Error> {
        let key = read_key(&pair.key)?;
        let (is_ca, is_its_key) = inspect(&pair.certificate, |certificate| {
            (certificate.is_ca(), *certificate.public_key().subject_public_key.data == *key.public_key_raw())
        })?;
        match (is_ca, is_its_key, Validity::of(&pair.certificate)?.until > now) {
            (false, _, _) => Err(Error::NotAnAuthority),
            (_, false, _) => Err(Error::WrongKey),
            (_, _, false) => Err(Error::Expired),
            _ => Ok(Self {
                issuer: Issuer::from_ca_cert_pem(&pair.certificate, key)?,
                certificate: first_of(&pair.certificate),
            }),
        }
    }

    pub fn issue(&self, subject: &Subject, lifetime: Duration, now: SystemTime) -> Result<Pair, Error> {
        let mut params = params(subject, lifetime, now)?;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages.extend((!subject.hosts.is_empty()).then_some(ExtendedKeyUsagePurpose::ServerAuth));
        params.extended_key_usages.extend(subject.is_client.then_some(ExtendedKeyUsagePurpose::ClientAuth));
        let key = keys::new_key()?;
        Ok(Pair { certificate: params.signed_by(&key, &self.issuer)?.pem(), key: key.serialize_pem() })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Validity {
    pub from: SystemTime,
    pub until: SystemTime,
}

impl Validity {
    /// Of the first certificate in `pem`.
    pub fn of(pem: &str) -> Result<Self, Error> {
        inspect(pem, |certificate| {
            let validity = certificate.validity();
            Self { from: validity.not_before.to_datetime().into(), until: validity.not_after.to_datetime().into() }
        })
    }

    /// Whether two thirds of it have passed. The last third is the time that people have to notice a failed renewal.
    pub fn is_due(&self, now: SystemTime) -> bool {
        let span = self.until.duration_since(self.from).unwrap_or_default();
        now + span / 3 >= self.until
    }
}

/// The user and the groups that Kubernetes takes a client certificate, in DER, to name.
pub fn user_of(certificate: &[u8]) -> Option<(String, Vec<String>)> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let subject = certificate.subject();
    let groups = subject.iter_organization().map(|group| group.as_str().ok().map(str::to_owned));
    Some((subject.iter_common_name().last()?.as_str().ok()?.to_owned(), groups.collect::<Option<_>>()?))
}

fn first_of(chain: &str) -> String {
    format!("{}\n", chain.split_inclusive("-----END CERTIFICATE-----").next().unwrap_or_default())
}

fn read_key(pem: &str) -> Result<KeyPair, Error> {
    KeyPair::from_pem(pem).map_err(|_| Error::NotAKey)
}

fn inspect<T>(pem: &str, look: impl FnOnce(&X509Certificate) -> T) -> Result<T, Error> {
    let (_, block) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).map_err(|_| Error::NotACertificate)?;
    Ok(look(&block.parse_x509().map_err(|_| Error::NotACertificate)?))
}

fn params(subject: &Subject, lifetime: Duration, now: SystemTime) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(subject.hosts.clone())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, &subject.name);
    if let Some(organization) = subject.organization {
        params.distinguished_name.push(DnType::OrganizationName, organization);
    }
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.not_before = (now - SKEW.min(lifetime / 10)).into();
    params.not_after = (now + lifetime.min(AUTHORITY_LIFETIME)).into();
    // The default is a hash of the key, which a renewed CA would repeat.
    params.serial_number = Some(keys::random::<16>()?.to_vec().into());
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 3600);

    fn start() -> SystemTime {
        SystemTime::UNIX_EPOCH + 20_000 * DAY
    }

    #[test]
    fn a_certificate_is_due_after_two_thirds_of_its_life() {
        let authority = Authority::load(&Authority::create("ca", None, start()).unwrap(), start()).unwrap();
        let issued = authority.issue(&Subject::client("a"), 90 * DAY, start()).unwrap();
        let validity = Validity::of(&issued.certificate).unwrap();
        assert_eq!(validity.until, start() + 90 * DAY);
        assert_eq!([0, 59, 60, 400].map(|days| validity.is_due(start() + days * DAY)), [false, false, true, true]);
    }

    #[test]
    fn a_renewed_authority_keeps_its_name_and_key() {
        let old = Authority::create("ca", None, start()).unwrap();
        let new = Authority::create("ca", Some(&old.key), start() + 3000 * DAY).unwrap();
        let identity =
            |pair: &Pair| inspect(&pair.certificate, |ca| (ca.subject().to_string(), ca.public_key().raw.to_vec()));
        assert_eq!(identity(&old).unwrap(), identity(&new).unwrap());
        assert!(Authority::load(&new, start() + 5000 * DAY).is_ok());
    }

    #[test]
    fn the_rest_of_a_chain_is_not_trusted() {
        let [intermediate, root] = ["own", "root"].map(|name| Authority::create(name, None, start()).unwrap());
        let chained = Pair { certificate: intermediate.certificate.clone() + &root.certificate, key: intermediate.key };
        assert_eq!(Authority::load(&chained, start()).unwrap().certificate, intermediate.certificate);
    }

    #[test]
    fn an_unusable_authority_is_refused_with_the_cause() {
        let [ours, other] = ["a", "b"].map(|name| Authority::create(name, None, start()).unwrap());
        let leaf = Authority::load(&ours, start()).unwrap().issue(&Subject::client("a"), DAY, start()).unwrap();
        let load = |certificate: &str, key: &str, days: u32| {
            Authority::load(&Pair { certificate: certificate.into(), key: key.into() }, start() + days * DAY).err()
        };
        assert!(matches!(load("junk", &ours.key, 0), Some(Error::NotACertificate)));
        assert!(matches!(load(&ours.certificate, "junk", 0), Some(Error::NotAKey)));
        assert!(matches!(load(&ours.certificate, &other.key, 0), Some(Error::WrongKey)));
        assert!(matches!(load(&leaf.certificate, &leaf.key, 0), Some(Error::NotAnAuthority)));
        assert!(matches!(load(&ours.certificate, &ours.key, 4000), Some(Error::Expired)));
        assert!(load(&ours.certificate.replace('\n', "\r\n"), &ours.key.replace('\n', "\r\n"), 0).is_none());
    }
}
