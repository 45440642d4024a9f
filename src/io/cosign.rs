//! cosign's keys, and signing with one offline.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use crypto_secretbox::XSalsa20Poly1305;
use crypto_secretbox::aead::{Aead, KeyInit};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{DerSignature, SigningKey as P256Key, VerifyingKey};
use p256::pkcs8::{DecodePrivateKey, DecodePublicKey};
use serde::Deserialize;

use crate::base::error::{Context, bail};
use crate::base::files::read_text;
use crate::io::session::Session;
use crate::{Error, Result};

const PASSWORD_VARIABLE: &str = "COSIGN_PASSWORD";

pub(crate) fn read_public_key(path: &Path) -> Result<VerifyingKey> {
    VerifyingKey::from_public_key_pem(read_text(path)?.trim())
        .ok()
        .context(|| format!("{} is not an ECDSA P-256 public key in PEM form", path.display()))
        .map_err(|error| error.hint("give the cosign.pub that `cosign generate-key-pair` wrote"))
}

pub(crate) struct SigningKey(P256Key);

impl SigningKey {
    /// `source` is a file, or `env://NAME`. No error quotes it, in case it is the key itself.
    pub fn load(session: &Session, source: &str) -> Result<Self> {
        let pem = match source.strip_prefix("env://") {
            Some(name) => session.env.get(name).map(str::to_owned),
            None => read_text(source.as_ref()).ok(),
        };
        let unreadable = || {
            Error::new("cannot read the key that --sign-key names")
                .hint("give the path of a cosign.key, or env://NAME for a variable that holds one")
        };
        let der = decrypt(&pem.ok_or_else(unreadable)?, session.env.raw(PASSWORD_VARIABLE).unwrap_or_default())?;
        P256Key::from_pkcs8_der(&der)
            .ok()
            .map(Self)
            .context(|| "the signing key is not ECDSA P-256, which is what cosign generates")
    }

    pub fn public(&self) -> &VerifyingKey {
        self.0.verifying_key()
    }

    /// As `cosign sign-blob` writes it. The nonce follows RFC 6979, so the same input gives the same signature.
    pub fn sign(&self, bytes: &[u8]) -> Vec<u8> {
        let signature: DerSignature = self.0.sign(bytes);
        BASE64_STANDARD.encode(signature).into_bytes()
    }
}

/// cosign's PEM block holds JSON: a PKCS #8 key in a NaCl secret box, under a key from scrypt.
#[derive(Deserialize)]
struct EncryptedKey {
    kdf: Derivation,
    cipher: Cipher,
    ciphertext: String,
}

#[derive(Deserialize)]
struct Derivation {
    params: Cost,
    salt: String,
}

#[derive(Deserialize)]
struct Cost {
    #[serde(rename = "N")]
    n: u32,
    r: u32,
    p: u32,
}

#[derive(Deserialize)]
struct Cipher {
    nonce: String,
}

fn decrypt(pem: &str, password: &str) -> Result<Vec<u8>> {
    let open = || {
        let body: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let decode = |text: &str| BASE64_STANDARD.decode(text).ok();
        let EncryptedKey { kdf, cipher, ciphertext } = serde_json::from_slice(&decode(&body)?).ok()?;
        // cosign's own costs are far below these, and more would take gigabytes.
        let Cost { n, r, p } = Some(kdf.params).filter(|cost| cost.n <= 1 << 18 && cost.r <= 8 && cost.p <= 4)?;
        let cost = scrypt::Params::new(u8::try_from(n.checked_ilog2()?).ok()?, r, p).ok()?;
        let mut key = [0; 32];
        scrypt::scrypt(password.as_bytes(), &decode(&kdf.salt)?, &cost, &mut key).ok()?;
        let nonce: [u8; 24] = decode(&cipher.nonce)?.try_into().ok()?;
        Some(XSalsa20Poly1305::new(&key.into()).decrypt(&nonce.into(), decode(&ciphertext)?.as_slice()))
    };
    match open() {
        Some(Ok(der)) => Ok(der),
        Some(Err(_)) => bail!("the password does not open the signing key"; "put its password in {PASSWORD_VARIABLE}"),
        None => bail!("--sign-key does not name a cosign private key"; "make one with `cosign generate-key-pair`"),
    }
}
