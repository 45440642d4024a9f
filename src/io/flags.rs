//! Reading the values of command-line flags.

use std::ffi::OsStr;

use bytesize::ByteSize;
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;

use super::net::Mirror;

pub(crate) fn size(text: &str) -> Result<u64, String> {
    text.parse().map(|ByteSize(bytes)| bytes)
}

/// clap's own error would quote a bad value, and with it any login in the URL.
#[derive(Clone)]
pub(crate) struct MirrorParser;

impl TypedValueParser for MirrorParser {
    type Value = Mirror;

    fn parse_ref(&self, _: &clap::Command, _: Option<&clap::Arg>, value: &OsStr) -> Result<Mirror, clap::Error> {
        value.to_string_lossy().parse().map_err(|error| clap::Error::raw(ErrorKind::InvalidValue, format!("{error}\n")))
    }
}
