//! Measures one run of a command from a small launcher process.
//!
//! On Linux a child's peak memory starts at the size of its parent. The benchmark process can be large,
//! so it must not start the command itself.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::ResourceUsage;

const ARGUMENT: &str = "__launch";
const SAMPLE_EVERY: Duration = Duration::from_millis(10);

/// Runs `command` once, with only the variables that are set on it. Returns its figures and what it printed.
pub fn launch(command: &Command) -> (ResourceUsage, String) {
    let scratch = tempfile::tempdir().unwrap();
    let [figures, printed] = ["figures", "printed"].map(|name| scratch.path().join(name));
    let launcher = Command::new(std::env::current_exe().unwrap())
        .arg(ARGUMENT)
        .arg(&figures)
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap())
        .env_clear()
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .stdout(fs::File::create(&printed).unwrap())
        .output()
        .unwrap();
    let printed = fs::read_to_string(printed).unwrap();
    let logged = String::from_utf8_lossy(&launcher.stderr);
    assert!(launcher.status.success(), "{command:?} failed:\n{printed:.2000}\n{logged:.2000}");
    (serde_json::from_slice(&fs::read(figures).unwrap()).unwrap(), printed)
}

/// If [`launch`] started this process, does the launcher's job and returns true.
pub fn serve_as_launcher() -> bool {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    match &args[..] {
        [first, figures, program, args @ ..] if first == ARGUMENT => {
            let measured = run(Command::new(program).args(args));
            fs::write(figures, serde_json::to_vec(&measured).unwrap()).unwrap();
            true
        }
        _ => false,
    }
}

fn run(command: &mut Command) -> ResourceUsage {
    // This process adopts the workers that the command leaves behind, so that their CPU time counts too.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
    let (ended, has_ended) = mpsc::channel();
    let started = Instant::now();
    let mut child = command.spawn().unwrap();
    let process = child.id();
    let workers = std::thread::spawn(move || workers_peak(process, &has_ended));
    let status = child.wait().unwrap();
    let wall = started.elapsed();
    drop(ended);
    assert!(status.success(), "{status}");
    let (_, kilobytes) = usage_of_children();
    while rustix::process::wait(rustix::process::WaitOptions::empty()).is_ok() {}
    let megabytes = (kilobytes + workers.join().unwrap()) as f64 / 1024.0;
    ResourceUsage { wall, cpu: usage_of_children().0, megabytes }
}

/// Returns the CPU time of the children that were waited for, and the largest one's peak in kilobytes.
#[allow(unsafe_code)]
fn usage_of_children() -> (Duration, u64) {
    // SAFETY: `rusage` is plain numbers, and the pointer is to a live local.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let time =
        |time: libc::timeval| Duration::from_micros((time.tv_sec * 1_000_000 + time.tv_usec).cast_unsigned());
    (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss.cast_unsigned())
}

/// Samples the JavaScript workers until `ended` is closed, and returns the sum of their peak memory in KB.
fn workers_peak(process: u32, ended: &Receiver<()>) -> u64 {
    let mut peaks = HashMap::new();
    while ended.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
        for child in children(process) {
            let read = |name| fs::read_to_string(child.join(name)).unwrap_or_default();
            if read("cmdline").contains("__js-worker") {
                let status = read("status");
                let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
                peaks.extend(peak.map(|peak| (child, peak.trim().parse::<u64>().unwrap())));
            }
        }
    }
    peaks.values().sum()
}

fn children(process: u32) -> Vec<PathBuf> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let ids: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    ids.split_whitespace().map(|id| PathBuf::from("/proc").join(id)).collect()
}
