//! Judging a server's certificate, and presenting our own.

use std::sync::{Arc, OnceLock};

use reqwest::ClientBuilder;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
};
use rustls_platform_verifier::Verifier;

use crate::base::error::{Context, bail};
use crate::{Error, Result};

/// The TLS settings for one host, beyond the system's CAs.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Trust {
    pub skip_verify: bool,
    authorities: Vec<CertificateDer<'static>>,
    client: Option<ClientCertificate>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClientCertificate {
    chain: Vec<CertificateDer<'static>>,
    key_pem: String,
}

impl Trust {
    pub fn set_authorities(&mut self, pem: &str) -> Result<()> {
        self.authorities = certificates_in(pem)?;
        let (_, damaged) = RootCertStore::empty().add_parsable_certificates(self.authorities.clone());
        if damaged > 0 {
            bail!("the file holds a damaged certificate");
        }
        Ok(())
    }

    pub fn set_client_certificate(&mut self, chain_pem: &str, key_pem: &str) -> Result<()> {
        let client = ClientCertificate { chain: certificates_in(chain_pem)?, key_pem: key_pem.into() };
        client.signer()?;
        self.client = Some(client);
        Ok(())
    }

    pub fn has_client_certificate(&self) -> bool {
        self.client.is_some()
    }

    pub fn has_certificates(&self) -> bool {
        !self.authorities.is_empty() || self.client.is_some()
    }

    pub(super) fn apply(&self, builder: ClientBuilder) -> Result<ClientBuilder> {
        let provider = CryptoProvider::get_default().context(|| "no cryptography is set up")?;
        let verifier: Arc<dyn ServerCertVerifier> = if self.skip_verify {
            Arc::new(AnyCertificate(provider.signature_verification_algorithms.supported_schemes()))
        } else {
            Arc::new(Authorities {
                own: self.authorities.clone(),
                provider: Arc::clone(provider),
                all: OnceLock::new(),
            })
        };
        let config = ClientConfig::builder_with_provider(Arc::clone(provider));
        let config = config.with_safe_default_protocol_versions().map_err(Error::new)?;
        let config = config.dangerous().with_custom_certificate_verifier(verifier);
        Ok(builder.tls_backend_preconfigured(match &self.client {
            Some(client) => config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(client.signer()?))),
            None => config.with_no_client_auth(),
        }))
    }
}

fn certificates_in(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => bail!("the file holds no PEM certificate, or a damaged one"),
    }
}

impl ClientCertificate {
    fn signer(&self) -> Result<CertifiedKey> {
        let Ok(key) = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()) else {
            bail!(
                "the key file holds no PEM private key, or an encrypted one";
                "nodes need the key unencrypted too: `openssl pkey -in KEY -out NEW` writes such a copy"
            );
        };
        let Ok(key) = rustls::crypto::ring::sign::any_supported_type(&key) else {
            bail!("the key is not of a supported kind"; "use RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519");
        };
        let signer = CertifiedKey::new(self.chain.clone(), key);
        // Any other error is left to the server: rustls cannot parse a version 1 certificate, which Go's servers take.
        if signer.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            bail!("the key does not belong to the first certificate");
        }
        Ok(signer)
    }
}

/// The way out of a TLS failure that trying again cannot cure.
pub(super) fn hint(error: &rustls::Error) -> Option<&'static str> {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, HandshakeFailure, UnknownCA};
    use CertificateError::{ExpiredContext, NotValidForNameContext, NotValidYetContext};
    match error {
        _ if is_ca_as_server(error) => Some("the certificate is self-signed: name it as `tls.ca_file` in --registries"),
        rustls::Error::InvalidCertificate(NotValidForNameContext { .. }) => {
            Some("call the server by a name that its certificate has, or give it a certificate for this name")
        }
        rustls::Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            Some("check this machine's clock, and renew the server's certificate if the clock is right")
        }
        rustls::Error::InvalidCertificate(_) => {
            Some("trust its CA with `tls.ca_file` in --registries, or with SSL_CERT_FILE")
        }
        rustls::Error::General(text) if text.contains("CA certificates") => Some(
            "install this machine's CA certificates, or name the server's CA as `tls.ca_file` in --registries or in SSL_CERT_FILE",
        ),
        rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | HandshakeFailure | UnknownCA,
        ) => Some(
            "if the server wants a client certificate, name a current one from a CA that the server trusts, \
             with `tls.cert_file` and `tls.key_file` in --registries",
        ),
        _ => None,
    }
}

/// Whether a server's own certificate was refused for being marked as a CA's.
fn is_ca_as_server(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

/// The system's CAs, and those of `ca_file`.
#[derive(Debug)]
struct Authorities {
    own: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// The system's are read at the first handshake. Plain HTTP needs none, and a machine at a site may have none.
    all: OnceLock<Result<Verifier, rustls::Error>>,
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        server: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let all = self.all.get_or_init(|| Verifier::new_with_extra_roots(self.own.clone(), Arc::clone(&self.provider)));
        match all.as_ref().map_err(Clone::clone)?.verify_server_cert(certificate, chain, server, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as a CA's, which rustls refuses from a server. A node
            // accepts it if `ca_file` holds it. Its dates have been checked by now, but not yet the server's name.
            Err(error) if is_ca_as_server(&error) && self.own.iter().any(|trusted| trusted == certificate) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, server)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// For `insecure_skip_verify`. reqwest's own switch for that has no effect on a configuration made here.
#[derive(Debug)]
struct AnyCertificate(Vec<SignatureScheme>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
