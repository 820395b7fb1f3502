//! The checksums that vendors put at the end of their tokens. Each is a CRC-32, written in its own way.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Checksum {
    /// GitHub's and npm's: six digits in base 62, of the 30 characters after the prefix.
    Base62,
    /// Seven digits in base 36, of all before them. Older tokens, which have no dot, lack it.
    GitLab,
    /// Eight hexadecimal digits, of all before them.
    Atlassian,
    /// An underscore and four bytes in hexadecimal, lowest first, of all before them.
    Grafana,
}

impl Checksum {
    /// Says whether the checksum of `token`, which is ASCII, is right. Returns `None` if a real token of this form
    /// may have none.
    pub fn verify(self, token: &str) -> Option<bool> {
        let split = |digits: usize| token.split_at_checked(token.len().checked_sub(digits)?);
        let (data, stated) = match self {
            // Refresh tokens are longer, and their layout is not documented.
            Self::Base62 if token.len() != 40 => return None,
            Self::Base62 => (&token[4..34], base62(&token[34..])),
            Self::GitLab if !token.contains('.') => return None,
            Self::GitLab => split(7).map(|(data, sum)| (data, u32::from_str_radix(sum, 36).ok()))?,
            Self::Atlassian => split(8).map(|(data, sum)| (data, u32::from_str_radix(sum, 16).ok()))?,
            Self::Grafana => split(9)
                .map(|(data, sum)| (data, u32::from_str_radix(&sum[1..], 16).ok().map(u32::swap_bytes)))?,
        };
        Some(stated == Some(crc32fast::hash(data.as_bytes())))
    }
}

fn base62(digits: &str) -> Option<u32> {
    digits.chars().try_fold(0_u32, |number, digit| {
        let value = digit.to_digit(36)? + if digit.is_ascii_lowercase() { 26 } else { 0 };
        number.checked_mul(62)?.checked_add(value)
    })
}
