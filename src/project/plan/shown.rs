//! The plan as it may be printed or published.

use super::Plan;
use crate::base::secret::hide_queries;

impl Plan {
    /// Drops the queries of its URLs, which often hold tokens.
    pub(crate) fn shown(mut self) -> Self {
        for download in &mut self.downloads {
            download.url = hide_queries(&download.url);
        }
        self
    }
}
