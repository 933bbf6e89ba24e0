//! Just enough HTTP/1.1 to record a request and to control every byte and pause of the response.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;

use super::{Part, Reply, Value};

#[derive(Clone, Debug)]
pub struct Request {
    /// The position among the model's requests, from 0.
    pub index: usize,
    /// Requests that share a TCP connection share this number.
    pub connection: usize,
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// The body as it was sent.
    pub raw: String,
    /// The body as JSON, or null.
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

pub fn read_request(stream: &mut impl BufRead, connection: usize) -> io::Result<Request> {
    let first = read_line(stream)?;
    let mut words = first.split(' ').map(String::from);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let mut headers = Vec::new();
    while let Some((name, value)) = read_line(stream)?.split_once(':') {
        headers.push((name.to_lowercase(), value.trim().to_string()));
    }
    let mut request =
        Request { index: 0, connection, method, path, headers, raw: String::new(), body: Value::Null };
    let length = request.header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?;
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    request.raw = String::from_utf8_lossy(&body).into_owned();
    Ok(request)
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    match stream.read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().to_string()),
    }
}

/// Sends `reply`'s head and then `parts`, which a wire has rendered. An error ends the connection.
pub fn respond(mut stream: &TcpStream, reply: &Reply, parts: Vec<Part>) -> io::Result<()> {
    let mut head =
        format!("HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n", reply.status.unwrap_or(200));
    if !reply.headers.iter().any(|(name, _)| name == "content-type") {
        head += "content-type: text/event-stream\r\n";
    }
    for (name, value) in &reply.headers {
        head += &format!("{name}: {value}\r\n");
    }
    stream.write_all(format!("{head}\r\n").as_bytes())?;
    for part in parts {
        match part {
            Part::Raw(bytes) if bytes.is_empty() => {}
            Part::Raw(bytes) => {
                stream.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat())?
            }
            Part::Pause(time) => std::thread::sleep(time),
            Part::Wait(gate) => gate.pass(),
            Part::Stall => stream.read_exact(&mut [0])?,
            Part::HangUp => return Err(io::ErrorKind::ConnectionAborted.into()),
            content => panic!("the wire did not render {content:?}"),
        }
    }
    stream.write_all(b"0\r\n\r\n")
}
