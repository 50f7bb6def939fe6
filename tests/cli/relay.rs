//! A stand-in address for a mock broker, which can be turned to another one.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::broker::Broker;

pub struct Relay {
    pub address: SocketAddr,
    /// The broker, and the connections that lead to it.
    route: Arc<Mutex<(SocketAddr, Vec<TcpStream>)>>,
}

impl Relay {
    pub fn to(broker: &Broker) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let route = Arc::new(Mutex::new((broker.cluster.bootstrap_servers().parse().unwrap(), Vec::new())));
        let relay = Self { address, route: route.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut route = route.lock().unwrap();
                let (target, copy) = (route.0, |socket: &TcpStream| socket.try_clone().unwrap());
                let Ok(server) = TcpStream::connect(target) else { return };
                let (mut requests, mut onward) = (copy(&client), copy(&server));
                route.1.push(copy(&client));
                std::thread::spawn(move || std::io::copy(&mut requests, &mut onward));
                std::thread::spawn(move || readdress(server, client, target, address));
            }
        });
        relay
    }

    pub fn turn_to(&self, broker: &Broker) {
        let mut route = self.route.lock().unwrap();
        route.0 = broker.cluster.bootstrap_servers().parse().unwrap();
        route.1.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}

/// Passes answers on, with the relay's address wherever the broker names its own.
fn readdress(mut server: TcpStream, mut client: TcpStream, own: SocketAddr, relay: SocketAddr) -> std::io::Result<()> {
    let spelled = |address: SocketAddr| [&b"127.0.0.1"[..], &u32::from(address.port()).to_be_bytes()].concat();
    let (own, relay) = (spelled(own), spelled(relay));
    loop {
        let mut length = [0; 4];
        server.read_exact(&mut length)?;
        let mut answer = vec![0; u32::from_be_bytes(length) as usize];
        server.read_exact(&mut answer)?;
        while let Some(at) = memchr::memmem::find(&answer, &own) {
            answer[at..at + own.len()].copy_from_slice(&relay);
        }
        client.write_all(&[&length[..], &answer].concat())?;
    }
}
