//! How people write `.env` files, and what each line is taken to mean.

use super::*;

/// The value of `A`, and the lines that drew a message. The line after `text` must survive it.
fn read(text: &str) -> (Option<String>, Vec<usize>) {
    let env = Environment::from_iter([("HOST", "db"), ("_", "/bin/visor")]);
    let mut file = Dotenv::parse(&format!("{text}\nLAST=it's \"kept\"\n"), &env);
    assert_eq!(file.variables["LAST"], "it's \"kept\"", "{text}");
    (file.variables.remove("A"), file.problems.iter().map(|(line, _)| *line).collect())
}

#[test]
fn values_are_read_as_written() {
    for (text, value) in [
        ("A=it's", "it's"),
        ("A=two words # a comment", "two words"),
        ("A=#1", "#1"),
        ("A= # nothing", ""),
        ("  export\tA = x=y ", "x=y"),
        ("A=pa$word1$$5$_$", "pa$word1$$5$_$"),
        (r"A=C:\new\tools", r"C:\new\tools"),
        ("A='$HOST \\n # \"'", "$HOST \\n # \""),
        (r#"A="a\n\"b\" \$HOST \d\\" # a comment"#, "a\n\"b\" $HOST \\d\\"),
        ("A=\"-----BEGIN-----\r\nabc=\r\n-----END-----\"\r", "-----BEGIN-----\nabc=\n-----END-----"),
        ("B=1\rA=$HOST/${B}/${C:-é}", "db/1/é"),
        ("A=1\n# it's a comment\n\nA=2", "2"),
    ] {
        assert_eq!(read(text), (Some(value.to_owned()), vec![]), "{text}");
    }
}

#[test]
fn a_mistake_is_named_by_its_line_and_costs_no_other() {
    for text in ["A", "A: 1", "A='open", "A=\"open", "A='it's'", "A=“x”", "A=caf\u{fffd}", "A B=1"] {
        assert_eq!(read(&format!("B='two\nlines'\n{text}")), (None, vec![3]), "{text}");
    }
    assert_eq!(read("B='open\nA=the users'"), (Some("the users'".to_owned()), vec![1]));
    assert_eq!(read("A=x${UNSET}$ALSO"), (Some("x${UNSET}$ALSO".to_owned()), vec![1]));
}

#[test]
fn templates_and_code_are_not_files_of_settings() {
    for path in [".env", "api/.env.local", ".ENV.production", "prod.env", ".envrc", ".env_backup"] {
        assert!(is_dotenv(path), "{path}");
    }
    for path in ".envs/.local/.django,env.local,.env copy,.env (1),.env2,.env.d/db,#.env#,.secrets,a.env.bak,.env.dist.local"
        .split(',')
    {
        assert!(is_dotenv(path), "{path}");
    }
    for path in ["env.test.ts", "app.env.ts", "venv.local", ".secrets.baseline", "envs/prod.tf"] {
        assert!(!is_dotenv(path), "{path}");
    }
    for path in [".env.example", "a/.env.local.sample", "example.env", "env.rs", ".env/a.py", ".envoy.yaml"] {
        assert!(!is_dotenv(path), "{path}");
    }
}
