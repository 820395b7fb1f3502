//! The connection between the parent and a worker: a stream whose reads can time out.

use std::io;

#[cfg(unix)]
pub type Socket = std::os::unix::net::UnixStream;
#[cfg(windows)]
pub type Socket = std::net::TcpStream;

#[cfg(unix)]
pub fn pair() -> io::Result<(Socket, Socket)> {
    Socket::pair()
}

/// Returns two sockets that are connected over loopback, since Windows has no socket pairs.
#[cfg(windows)]
pub fn pair() -> io::Result<(Socket, Socket)> {
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    let ours = Socket::connect(listener.local_addr()?)?;
    ours.set_nodelay(true)?;
    loop {
        let (theirs, peer) = listener.accept()?;
        // Another program could connect to the port first, so only our own connection is accepted.
        if peer == ours.local_addr()? {
            theirs.set_nodelay(true)?;
            return Ok((ours, theirs));
        }
    }
}
