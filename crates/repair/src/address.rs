//! The repository, issue or pull request that an input names.

use serde::Serialize;
use url::Url;
use visor_github::RepoName;

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AddressKind {
    Pull,
    Issue,
    Repo,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct GithubAddress {
    pub owner: String,
    pub repo: String,
    pub kind: AddressKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    /// The input, as it was given.
    pub url: String,
}

impl GithubAddress {
    /// Returns `None` for text that is no address on `server`. The short form `owner/repo#7` does not say
    /// what kind of thing it names, so it gets the kind `shorthand`.
    pub(crate) fn parse(input: &str, server: &str, shorthand: AddressKind) -> Result<Option<Self>, Error> {
        if input.contains(char::is_whitespace) {
            return Ok(None);
        }
        let address = |name: RepoName, kind, number| {
            Some(Self { owner: name.owner, repo: name.name, kind, number, url: input.to_owned() })
        };
        let number = |text: &str| {
            let number = text.parse::<u64>().ok().filter(|number| *number > 0);
            number.ok_or_else(|| Error::Usage(format!("`{text}` in {input} is not a number above 0")))
        };
        if let Some((name, digits)) = input.split_once('#')
            && let Ok(name) = name.parse()
        {
            return Ok(address(name, shorthand, Some(number(digits)?)));
        }
        let Some(path) = path_on(server, input)? else { return Ok(None) };
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let [owner, repo, rest @ ..] = &segments[..] else { return Ok(None) };
        let name = format!("{owner}/{}", repo.strip_suffix(".git").unwrap_or(repo));
        let name = name.parse::<RepoName>().map_err(|error| Error::Usage(error.to_string()))?;
        Ok(match rest {
            ["pull", digits, ..] => address(name, AddressKind::Pull, Some(number(digits)?)),
            ["issues", digits, ..] => address(name, AddressKind::Issue, Some(number(digits)?)),
            _ => address(name, AddressKind::Repo, None),
        })
    }

    pub(crate) fn repository(&self) -> RepoName {
        RepoName { owner: self.owner.clone(), name: self.repo.clone() }
    }

    /// The issue's address in a canonical form, so that two addresses can be compared.
    pub(crate) fn issue_url(&self, server: &str) -> String {
        format!("{server}/{}/issues/{}", self.repository(), self.number.unwrap_or_default())
    }
}

/// The path of `input` below `server`, if it is there.
fn path_on(server: &str, input: &str) -> Result<Option<String>, Error> {
    let home = Url::parse(server)
        .map_err(|error| Error::Usage(format!("GITHUB_SERVER_URL is not an address: {error}")))?;
    let Ok(url) = Url::parse(input) else { return Ok(None) };
    let site =
        |url: &Url| (url.host_str().map(|host| host.trim_start_matches("www.").to_owned()), url.port());
    if site(&url) == site(&home) {
        let path = url.path().strip_prefix(home.path().trim_end_matches('/'));
        return Ok(path.filter(|path| path.starts_with('/')).map(str::to_owned));
    }
    if site(&url).0.as_deref() == Some("github.com") {
        // The token and the API's address belong to the configured server, and must not be used for
        // github.com.
        return Err(Error::Usage(format!("{input} is not on {server}; unset GITHUB_SERVER_URL to use it")));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(input: &str) -> Result<Option<(String, AddressKind, Option<u64>)>, Error> {
        let address = GithubAddress::parse(input, "https://github.com", AddressKind::Issue)?;
        Ok(address.map(|address| (address.repository().to_string(), address.kind, address.number)))
    }

    #[test]
    fn an_address_is_read_as_people_paste_it() {
        let cases = [
            ("https://github.com/a/b/pull/7/files?w=1#diff", AddressKind::Pull, Some(7)),
            ("https://www.GitHub.com/a/b/issues/12#issuecomment-1", AddressKind::Issue, Some(12)),
            ("https://github.com/a/b.git", AddressKind::Repo, None),
            ("https://github.com/a/b/issues/", AddressKind::Repo, None),
            ("a/b#7", AddressKind::Issue, Some(7)),
        ];
        for (input, kind, number) in cases {
            assert_eq!(parse(input).unwrap(), Some(("a/b".to_owned(), kind, number)), "{input}");
        }
    }

    #[test]
    fn anything_else_is_text_or_a_mistake() {
        for text in ["why does a/b#7 hang?", "https://github.com/a", "https://github.com.example/a/b/pull/1"]
        {
            assert_eq!(parse(text).unwrap(), None, "{text}");
        }
        for mistake in ["https://github.com/a/b/pull/0", "https://github.com/a/b/issues/new", "a/b#-1"] {
            assert_eq!(parse(mistake).unwrap_err().exit_code(), 2, "{mistake}");
        }
        assert!(
            GithubAddress::parse("https://github.com/a/b", "https://git.example", AddressKind::Issue)
                .is_err()
        );
    }
}
