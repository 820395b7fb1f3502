//! Finds the time zone that the variable `TZ` names.

use std::fs;
use std::path::Path;

use chrono_tz::Tz;

use super::WorkError;

const SYSTEM_ZONE: &str = "/etc/localtime";

/// Returns the zone for a value of `TZ`: a zone's name or the path of its file, with an optional leading
/// colon. The default is UTC.
pub(super) fn zone_of_variable(tz: Option<&str>) -> Result<Tz, WorkError> {
    let written = tz.unwrap_or_default().trim();
    let zone = match written.trim_start_matches(':') {
        "" | "UTC0" => Some(Tz::UTC),
        // Slim container images have no `/etc/localtime`, and use UTC.
        SYSTEM_ZONE if !Path::new(SYSTEM_ZONE).exists() => Some(Tz::UTC),
        SYSTEM_ZONE => {
            zone_by_link(SYSTEM_ZONE).or_else(|| zone_by_name(&iana_time_zone::get_timezone().ok()?))
        }
        name => zone_by_name(name).or_else(|| zone_by_link(name)),
    };
    zone.ok_or_else(|| WorkError::Zone(written.to_owned()))
}

fn zone_by_name(name: &str) -> Option<Tz> {
    name.rsplit("zoneinfo/").next()?.trim_start_matches("posix/").parse().ok()
}

fn zone_by_link(path: &str) -> Option<Tz> {
    zone_by_name(fs::canonicalize(path).ok()?.to_str()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tz_is_read_as_people_write_it() {
        for tz in
            ["Europe/Berlin", ":Europe/Berlin", " /usr/share/zoneinfo/Europe/Berlin\n", "posix/Europe/Berlin"]
        {
            assert_eq!(zone_of_variable(Some(tz)).unwrap(), Tz::Europe__Berlin);
        }
        for tz in [None, Some(""), Some(":")] {
            assert_eq!(zone_of_variable(tz).unwrap(), Tz::UTC);
        }
        assert!(zone_of_variable(Some("Mars/Olympus")).unwrap_err().to_string().contains("`Mars/Olympus`"));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_means_the_zone_that_it_leads_to() {
        let dir = tempfile::tempdir().unwrap();
        let [file, link] = ["zoneinfo/Asia/Tokyo", "localtime"].map(|name| dir.path().join(name));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "").unwrap();
        std::os::unix::fs::symlink(file, &link).unwrap();
        assert_eq!(zone_of_variable(Some(&format!(":{}", link.display()))).unwrap(), Tz::Asia__Tokyo);
    }
}
