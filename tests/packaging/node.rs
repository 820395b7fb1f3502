//! The npm package as users get it: packed, then installed offline in an empty folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::Project;

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (stdout, stderr) = (visor_host::text(&output.stdout), visor_host::text(&output.stderr));
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in npm/"]
fn the_installed_package_passes_its_tests() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../npm");
    let scratch = TempDir::new().unwrap();
    let [tarballs, app, temporary] = ["tar balls", "app", "tmp"].map(|name| scratch.path().join(name));
    fs::create_dir(&temporary).unwrap();
    fs::create_dir_all(app.join("test")).unwrap();
    fs::write(app.join("package.json"), "{}").unwrap();
    let command = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&app).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", scratch.path()).env("TMPDIR", &temporary).env("npm_config_offline", "true");
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("npm_config_update_notifier", "false");
        command
    };

    let platform = output_of(command("node").args(["--print", "`${process.platform}-${process.arch}`"]));
    let binary = format!("--binary={}={}", platform.trim(), env!("CARGO_BIN_EXE_visor"));
    output_of(command("node").arg(source.join("scripts/pack.mjs")).arg("--out").arg(&tarballs).arg(binary));
    output_of(command("npm").args(["install", "--no-audit", "--no-fund"]).args(files_in(&tarballs)));

    for file in files_in(&source.join("test")) {
        fs::copy(&file, app.join("test").join(file.file_name().unwrap())).unwrap();
    }
    let tests =
        files_in(&app.join("test")).into_iter().filter(|it| it.to_string_lossy().ends_with(".test.mjs"));
    let mut node = command("node");
    node.env("TSC", source.join("node_modules/typescript/bin/tsc"));
    let report = output_of(node.args(["--test", "--test-reporter=tap"]).args(tests));
    assert!(!report.contains("# pass 0\n"), "{report}");
}

#[test]
fn a_package_of_another_version_is_refused() {
    let answer = Project::new().visor(&["__node-sdk", "--protocol=0"]).run().exits(1).json();
    assert_eq!(answer["code"], "BINARY_FAILED");
    assert!(answer["message"].as_str().unwrap().contains("the same version of its npm package"));
}
