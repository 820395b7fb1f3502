//! Where a repository is, and how git signs in there.

use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;
use visor_host::{Environment, Redactor, Secret};

/// Reads the credentials when git asks, so that no argument, URL or file holds them.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$VISOR_GIT_USER" "$VISOR_GIT_PASSWORD"; }; f"#;
const TOKEN_USER: &str = "x-access-token";

static OWNER_AND_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\w[\w.-]*/[\w.-]+$").expect("the pattern is valid"));
static SCP_FORM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\w[\w.-]*@\w[\w.-]*:[^:]+$").expect("the pattern is valid"));

/// A repository to fetch from.
#[derive(Debug)]
pub(super) struct Remote {
    /// Its URL or path, with no credentials in it.
    pub address: String,
    /// What the output calls it: `owner/name` if it was given so, else the address.
    pub label: String,
    login: Option<Login>,
}

#[derive(Debug)]
struct Login {
    origin: String,
    user: String,
    password: Secret,
}

impl Remote {
    /// The repository in the directory `path`.
    pub fn local(path: &Path) -> Self {
        Self::open(path.to_string_lossy())
    }

    fn open(address: impl Into<String>) -> Self {
        let address = address.into();
        Self { label: address.clone(), address, login: None }
    }

    /// Reads the value of `repository`. `token` goes to its host; the run's own goes only to GitHub.
    pub fn parse(text: &str, token: Option<&str>, env: &Environment, dir: &Path) -> Result<Self, String> {
        let server = env.non_empty("GITHUB_SERVER_URL").unwrap_or("https://github.com").trim_end_matches('/');
        let is_path = ["/", "./", "../"].iter().any(|start| text.starts_with(start)) || text == ".";
        if is_path || Path::new(text).is_absolute() {
            let path = visor_host::real_path(dir.join(text))
                .map_err(|error| format!("cannot open {text}: {error}"))?;
            return Ok(Self::local(&path));
        }
        if SCP_FORM.is_match(text) {
            return Ok(Self::open(text));
        }
        let is_short = OWNER_AND_NAME.is_match(text);
        let full = if is_short { &format!("{server}/{}.git", text.trim_end_matches(".git")) } else { text };
        // The message leaves the text out, as it may hold a password.
        let url = Url::parse(full)
            .ok()
            .filter(|url| ["http", "https", "ssh", "git", "file"].contains(&url.scheme()));
        let mut url = url.ok_or(
            "`repository` must be owner/name, a URL, git@host:path, or a path that starts with / or ./",
        )?;
        if !url.scheme().starts_with("http") {
            return Ok(Self::open(url));
        }
        let is_github = Url::parse(server).is_ok_and(|server| server.origin() == url.origin());
        let runs_token = env.non_empty("GITHUB_TOKEN").or(env.non_empty("GH_TOKEN")).filter(|_| is_github);
        let login = Login::take(&mut url, token, runs_token)?;
        let address = String::from(url);
        Ok(Self { label: if is_short { text.to_owned() } else { address.clone() }, address, login })
    }

    /// The directory of a repository on this machine.
    pub fn directory(&self) -> Option<&Path> {
        Some(Path::new(&self.address)).filter(|path| path.is_absolute())
    }

    /// A plain word for directory names.
    pub fn short_name(&self) -> String {
        let last = self.address.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
        let plain =
            last.unwrap_or_default().chars().filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c));
        let name: String = plain.skip_while(|c| !c.is_ascii_alphanumeric()).take(64).collect();
        if name.is_empty() { "repository".to_owned() } else { name }
    }

    /// `env` with the credentials on offer to this host alone, and known to `masker`.
    pub fn sign_in(&self, env: &Environment, masker: &Redactor) -> Environment {
        let Some(Login { origin, user, password }) = &self.login else { return env.clone() };
        masker.add(if password.expose().is_empty() { user } else { password.expose() });
        let helper = format!("credential.{origin}.helper");
        // The empty entry drops the user's own helpers, which would store the token.
        env.with_git_settings([(&helper, ""), (&helper, CREDENTIAL_HELPER)])
            .with([("VISOR_GIT_USER", user.as_str()), ("VISOR_GIT_PASSWORD", password.expose())])
    }
}

impl Login {
    /// Removes the user and password from `url`. The step's token outranks them, and they the run's.
    fn take(url: &mut Url, token: Option<&str>, runs_token: Option<&str>) -> Result<Option<Self>, String> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = Some(decoded(url.username())).filter(|user| !user.is_empty());
        let password =
            token.map(str::to_owned).or(url.password().map(decoded)).or(runs_token.map(str::to_owned));
        // Only a URL with no host refuses these, and an HTTP one always has a host.
        let _ = (url.set_username(""), url.set_password(None));
        if user.is_none() && password.is_none() {
            return Ok(None);
        }
        let (user, password) = (user.unwrap_or(TOKEN_USER.to_owned()), password.unwrap_or_default());
        if [&user, &password].iter().any(|text| text.trim().contains(char::is_control)) {
            return Err("the token holds a line break or another control character".to_owned());
        }
        Ok(Some(Self {
            origin: url.origin().ascii_serialization(),
            user,
            password: Secret::new(password.trim()),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, token: Option<&str>) -> Result<Remote, String> {
        let env = [("GITHUB_SERVER_URL", "https://git.example/"), ("GITHUB_TOKEN", "of-the-run")];
        Remote::parse(text, token, &Environment::from_iter(env), Path::new("/"))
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
            assert!(parse(text, None).unwrap_err().contains("must be owner/name"), "{text}");
        }
    }
}
