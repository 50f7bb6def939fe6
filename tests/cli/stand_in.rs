//! An HTTP server on loopback, whose answers a test writes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    headers: Vec<(String, String)>,
    socket: BufReader<TcpStream>,
}

impl Request {
    fn read(socket: TcpStream) -> Option<Self> {
        let mut socket = BufReader::new(socket);
        let lines: Vec<_> = (&mut socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let [method, target, _] = *lines.first()?.split(' ').collect::<Vec<_>>() else { return None };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        Some(Self { method: method.to_owned(), path: decoded(path), query: decoded(query), headers, socket })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn body(&mut self) -> Vec<u8> {
        let mut body = vec![0; self.header("content-length").map_or(0, |length| length.parse().unwrap())];
        drop(self.socket.read_exact(&mut body));
        body
    }

    /// Sends an answer's head. `headers` each end with CRLF.
    pub fn begin(self, status: u16, headers: &str, length: usize) -> TcpStream {
        let mut socket = self.socket.into_inner();
        let head =
            format!("HTTP/1.1 {status} Answer\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n");
        drop(socket.write_all(head.as_bytes()));
        socket
    }

    pub fn answer(self, status: u16, body: impl ToString) {
        let body = body.to_string();
        drop(self.begin(status, "", body.len()).write_all(body.as_bytes()));
    }
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Returns the server's address.
pub fn serve(handle: impl Fn(Request) + Send + Sync + 'static) -> String {
    let (listener, handle) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handle));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let handle = handle.clone();
            std::thread::spawn(move || Request::read(socket).map(&*handle));
        }
    });
    url
}
