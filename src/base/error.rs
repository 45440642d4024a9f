//! The one error type: what failed, why, and what to do about it.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::io;

use crate::base::secret::hide_queries;

/// The result of anything in this library that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, worded for the person who ran the command. It never shows the query of a URL.
#[derive(Debug, Clone)]
pub struct Error {
    message: String,
    causes: Vec<String>,
    hints: Vec<String>,
    kind: ErrorKind,
}

/// What sort of failure it is. Code decides by this; the message is only for people.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The command line is wrong, and not the job.
    Usage,
    /// The causes are failures side by side, and not a chain.
    Several,
    /// A server answered 401 or 403.
    Denied,
    /// A download does not have the checksum that is known for it.
    Mismatch,
    /// A registry did not take a manifest whose layers could also be sent as gzip.
    ZstdRefused,
    Other,
}

impl Error {
    /// A failure that `message` describes.
    pub fn new(message: impl Display) -> Self {
        Self { message: hide_queries(message), causes: Vec::new(), hints: Vec::new(), kind: ErrorKind::Other }
    }

    /// Adds a way out.
    #[must_use]
    pub fn hint(mut self, hint: impl Display) -> Self {
        let hint = hide_queries(hint);
        if !self.hints.contains(&hint) {
            self.hints.push(hint);
        }
        self
    }

    /// Blames the command line rather than the job.
    #[must_use]
    pub fn usage(self) -> Self {
        self.of_kind(ErrorKind::Usage)
    }

    pub(crate) fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.kind == kind
    }

    /// Adds a line below the message.
    pub(crate) fn because(mut self, cause: impl Display) -> Self {
        self.causes.push(hide_queries(cause));
        self
    }

    /// Puts `message` on top, and makes the present message its cause.
    pub(crate) fn context(mut self, message: impl Display) -> Self {
        let cause = std::mem::replace(&mut self.message, hide_queries(message));
        self.causes.insert(0, cause);
        if self.is(ErrorKind::Several) {
            self.kind = ErrorKind::Other;
        }
        self
    }

    /// An outside error with its whole chain of sources.
    pub(crate) fn from_chain(error: &dyn std::error::Error) -> Self {
        let mut chain = Self::new(error);
        for source in std::iter::successors(error.source(), |error| error.source()) {
            let cause = hide_queries(source);
            if !chain.to_string().contains(&cause) {
                chain.causes.push(cause);
            }
        }
        chain
    }

    /// Many failures as one, so that a single run reports them all.
    pub(crate) fn all(summary: impl Display, errors: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::new(summary).of_kind(ErrorKind::Several);
        let (mut causes, mut hints) = (HashSet::new(), HashSet::new());
        for mut error in errors {
            for hint in std::mem::take(&mut error.hints) {
                if hints.insert(hint.clone()) {
                    all.hints.push(hint);
                }
            }
            let lines = if error.is(ErrorKind::Several) { error.causes } else { vec![error.to_string()] };
            for line in lines {
                if causes.insert(line.clone()) {
                    all.causes.push(line);
                }
            }
        }
        all
    }

    /// What failed.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Why, from the nearest cause to the deepest.
    pub fn causes(&self) -> &[String] {
        &self.causes
    }

    /// What to do about it.
    pub fn hints(&self) -> &[String] {
        &self.hints
    }

    /// Whether the command line was wrong.
    pub fn is_usage(&self) -> bool {
        self.is(ErrorKind::Usage)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.causes.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        let converted = Self::from_chain(&error);
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => converted.hint(
                "free some space there (`rke2-xtask cache prune` may help), \
                 or use another disk with --out or --cache-dir",
            ),
            _ => converted,
        }
    }
}

/// Lets an [`Error`] pass whole through `Read` and `Write`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

macro_rules! convert_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::from_chain(&error)
            }
        }
    )*};
}
convert_from!(serde_json::Error, xshell::Error, zip::result::ZipError, walkdir::Error, regex::Error);

/// Says what was being done when a failure happened.
pub(crate) trait Context<T> {
    fn context<M: Display>(self, message: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<M: Display>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|error| error.into().context(message()))
    }
}

impl<T> Context<T> for Option<T> {
    fn context<M: Display>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.ok_or_else(|| Error::new(message()))
    }
}

/// Every value, or every failure at once under `summary`. A lone failure is passed on as it is.
pub(crate) fn collect_all<T>(
    results: impl IntoIterator<Item = Result<T>>,
    summary: impl FnOnce(usize) -> String,
) -> Result<Vec<T>> {
    let (mut values, mut errors, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) if seen.insert(error.to_string()) => errors.push(error),
            Err(_) => {}
        }
    }
    match errors.len() {
        0 => Ok(values),
        1 => Err(errors.remove(0)),
        count => Err(Error::all(summary(count), errors)),
    }
}

/// Both values, or whatever failed of the two.
pub(crate) fn zip<A, B>(first: Result<A>, second: Result<B>) -> Result<(A, B)> {
    match (first, second) {
        (Ok(first), Ok(second)) => Ok((first, second)),
        (Err(first), Err(second)) if first.to_string() != second.to_string() => {
            Err(Error::all("several things failed", [first, second]))
        }
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}

/// Returns a formatted [`Error`]: `bail!("cause {x}")` or `bail!("cause {x}"; "hint {y}")`.
macro_rules! bail {
    ($($message:expr),+ $(; $($hint:expr),+)?) => {
        return Err($crate::Error::new(format!($($message),+))$(.hint(format!($($hint),+)))?)
    };
}
pub(crate) use bail;
