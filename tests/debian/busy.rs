// Threads and channels, the network, files, random keys, and a panic that is caught.
use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::{fs, panic, sync::mpsc, thread, time::Duration};

fn main() {
    let listener = TcpListener::bind("localhost:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut text = String::new();
        listener.accept().unwrap().0.read_to_string(&mut text).unwrap();
        sender.send(text).unwrap();
    });
    thread::sleep(Duration::from_millis(20));
    TcpStream::connect(address).unwrap().write_all(b"served").unwrap();
    fs::create_dir_all("a/b").unwrap();
    fs::write("a/b/page", receiver.recv().unwrap()).unwrap();
    fs::copy("a/b/page", "a/copy").unwrap();
    let words: HashSet<_> = [fs::read_to_string("a/copy").unwrap()].into();
    fs::remove_dir_all("a").unwrap();
    let caught = panic::catch_unwind(|| panic!("on purpose")).is_err();
    println!("{words:?} {caught}");
}
