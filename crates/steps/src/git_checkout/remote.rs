//! Where a repository is, and how git signs in there.

use std::path::Path;

use percent_encoding::percent_decode_str;
use regex::regex;
use url::Url;
use visor_host::{Environment, Git, Redactor, Secret};

use super::CheckoutError;

/// The user name that goes with a token, as GitHub expects it.
const TOKEN_USER: &str = "x-access-token";

#[derive(Debug)]
pub(super) struct GitRemote {
    /// The repository's URL or path, without credentials.
    pub address: String,
    /// The name shown in the step's output: `owner/name` if it was given that way, or else the address.
    pub label: String,
    login: Option<GitLogin>,
}

#[derive(Debug)]
struct GitLogin {
    origin: String,
    user: String,
    password: Secret,
}

impl GitRemote {
    pub fn anonymous(address: impl Into<String>) -> Self {
        let address = address.into();
        Self { label: address.clone(), address, login: None }
    }

    /// Parses `repository`. The step's `token` is sent to any host, but `GITHUB_TOKEN` only to GitHub.
    pub fn parse(
        text: &str,
        token: Option<&str>,
        env: &Environment,
        dir: &Path,
    ) -> Result<Self, CheckoutError> {
        let server = env.non_empty("GITHUB_SERVER_URL").unwrap_or("https://github.com").trim_end_matches('/');
        let is_path = ["/", "./", "../"].iter().any(|start| text.starts_with(start)) || text == ".";
        if is_path || Path::new(text).is_absolute() {
            let path = visor_host::real_path(dir.join(text))
                .map_err(|error| CheckoutError::UnreadableRepository(text.into(), error))?;
            return Ok(Self::anonymous(path.to_string_lossy()));
        }
        if regex!(r"^\w[\w.-]*@\w[\w.-]*:[^:]+$").is_match(text) {
            return Ok(Self::anonymous(text));
        }
        let is_short = regex!(r"^\w[\w.-]*/[\w.-]+$").is_match(text);
        let full = if is_short { &format!("{server}/{}.git", text.trim_end_matches(".git")) } else { text };
        let mut url = Url::parse(full).map_err(|_| CheckoutError::MalformedRepository)?;
        match url.scheme() {
            "http" | "https" => {}
            "ssh" | "git" | "file" => return Ok(Self::anonymous(url)),
            _ => return Err(CheckoutError::MalformedRepository),
        }
        let is_github = Url::parse(server).is_ok_and(|server| server.origin() == url.origin());
        let runs_token =
            if is_github { env.non_empty("GITHUB_TOKEN").or(env.non_empty("GH_TOKEN")) } else { None };
        let login = GitLogin::take(&mut url, token, runs_token)?;
        let address = String::from(url);
        Ok(Self { label: if is_short { text.to_owned() } else { address.clone() }, address, login })
    }

    /// Returns the repository's directory, if it is on this machine.
    pub fn directory(&self) -> Option<&Path> {
        Some(Path::new(&self.address)).filter(|path| path.is_absolute())
    }

    /// Returns the last part of the address, reduced to characters that are safe in a directory name.
    pub fn short_name(&self) -> String {
        let last = self.address.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
        let plain =
            last.unwrap_or_default().chars().filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c));
        let name: String = plain.skip_while(|c| !c.is_ascii_alphanumeric()).take(64).collect();
        if name.is_empty() { "repository".to_owned() } else { name }
    }

    /// Gives `git` the credentials for this repository's host, and registers them with `redactor` as secrets.
    pub fn sign_in(&self, git: Git, redactor: &Redactor) -> Git {
        let Some(GitLogin { origin, user, password }) = &self.login else { return git };
        redactor.add(if password.expose().is_empty() { user } else { password.expose() });
        git.login(origin, user, password)
    }
}

impl GitLogin {
    /// Takes the login out of `url`. The password is the step's token, else the URL's, else the run's token.
    fn take(
        url: &mut Url,
        token: Option<&str>,
        runs_token: Option<&str>,
    ) -> Result<Option<Self>, CheckoutError> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = Some(decoded(url.username())).filter(|user| !user.is_empty());
        let password =
            token.map(str::to_owned).or(url.password().map(decoded)).or(runs_token.map(str::to_owned));
        // These setters fail only for a URL with no host, and an HTTP URL always has one.
        let _ = (url.set_username(""), url.set_password(None));
        if user.is_none() && password.is_none() {
            return Ok(None);
        }
        let (user, password) = (user.unwrap_or(TOKEN_USER.to_owned()), password.unwrap_or_default());
        if [&user, &password].iter().any(|text| text.trim().contains(char::is_control)) {
            return Err(CheckoutError::ControlCharacter);
        }
        let origin = url.origin().ascii_serialization();
        Ok(Some(Self { origin, user, password: Secret::new(password.trim()) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, token: Option<&str>) -> Result<GitRemote, CheckoutError> {
        let env = [("GITHUB_SERVER_URL", "https://git.example/"), ("GITHUB_TOKEN", "of-the-run")];
        GitRemote::parse(text, token, &Environment::from_iter(env), Path::new("/"))
    }

    #[test]
    fn the_runs_token_goes_only_to_its_own_server() {
        let cases = [
            ("acme/widgets", None, "https://git.example/acme/widgets.git", Some("of-the-run")),
            ("acme/widgets.git", Some("own"), "https://git.example/acme/widgets.git", Some("own")),
            ("https://GIT.example:443/a/b", None, "https://git.example/a/b", Some("of-the-run")),
            ("http://git.example/a/b", None, "http://git.example/a/b", None),
            ("https://git.example.other.example/a", None, "https://git.example.other.example/a", None),
            ("https://mia:p%40ss@other.example/a", None, "https://other.example/a", Some("p@ss")),
            ("git@git.example:a/b.git", Some("own"), "git@git.example:a/b.git", None),
        ];
        for (text, token, address, password) in cases {
            let remote = parse(text, token).unwrap();
            assert_eq!(remote.address, address);
            assert_eq!(remote.login.as_ref().map(|login| login.password.expose()), password, "{text}");
        }
    }

    #[test]
    fn options_and_remote_helpers_are_not_repositories() {
        for text in ["--upload-pack=x", "-o/x", "-u@host:path", "ext::true", "widgets", "a/b/c"] {
            assert!(parse(text, None).unwrap_err().to_string().contains("must be owner/name"), "{text}");
        }
    }
}
