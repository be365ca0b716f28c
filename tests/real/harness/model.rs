//! A model provider on loopback that answers from a script, and logs what it was sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// What the model does next.
pub enum Reply {
    /// Runs a shell command, directly or in code mode, whichever Codex offers.
    Run(String),
    /// Says this, which ends the turn.
    Say(String),
}

/// One request, as the model received it.
#[derive(Clone, Debug)]
pub struct Request {
    pub thread: String,
    /// The `input` array.
    pub input: Vec<Value>,
    /// What the model charged for it.
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached_input: u64,
    pub output: u64,
    pub reasoning_output: u64,
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

struct State {
    script: Script,
    requests: Vec<Request>,
}

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Request {
    /// The text of the last user message.
    pub fn prompt(&self) -> String {
        let message = self.input.iter().rfind(|item| item["role"] == "user").unwrap();
        texts(&message["content"]).concat()
    }

    pub fn outputs(&self) -> Vec<Output> {
        let items = self.input.iter().filter(|item| item["type"].as_str().unwrap_or("").ends_with("_call_output"));
        let call_id = |item: &Value| item["call_id"].as_str().unwrap().to_owned();
        items.map(|item| Output { call_id: call_id(item), text: texts(&item["output"]).concat() }).collect()
    }
}

/// A tool's output, as the model received it.
pub struct Output {
    pub call_id: String,
    pub text: String,
}

impl Output {
    /// The text without Codex's envelope.
    pub fn body(&self) -> &str {
        self.text.split_once("\nOutput:\n").map_or(&self.text, |(_, body)| body)
    }
}

/// A string, or the texts of an array of content items.
pub fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::Array(items) => items.iter().filter_map(|item| item["text"].as_str()).collect(),
        other => vec![other.as_str().unwrap()],
    }
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let script = Box::new(|_: &Request| Reply::Say("Done.".into()));
        let state = Arc::new(Mutex::new(State { script, requests: Vec::new() }));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                if let Err(error) = stream.and_then(|stream| serve(&stream, &shared)) {
                    eprintln!("the model lost a connection: {error}");
                }
            }
        });
        Self { url, state }
    }

    /// Has `script` answer every request from now on.
    pub fn follow(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.state.lock().unwrap().script = Box::new(script);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
        .collect::<Result<_, _>>()?;
    if !head.first().is_some_and(|line| line.starts_with("POST /v1/responses ")) {
        return stream.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    }
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap()];
    reader.read_exact(&mut body)?;
    let events = answer(&body, &mut state.lock().unwrap());
    let head = format!("Content-Type: text/event-stream\r\nContent-Length: {}\r\nConnection: close", events.len());
    write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{events}")
}

fn answer(bytes: &[u8], state: &mut State) -> String {
    let body: Value = serde_json::from_slice(bytes).unwrap();
    let number = state.requests.len() as u64 + 1;
    // Different for every request and part, so that a wrong sum cannot pass for the right one.
    let input = bytes.len() as u64 / 4;
    let tokens = Tokens { input, cached_input: input / 3, output: 100 + 7 * number, reasoning_output: number };
    let thread = body["prompt_cache_key"].as_str().unwrap().to_owned();
    let request = Request { thread, input: body["input"].as_array().unwrap().clone(), tokens };
    let reply = (state.script)(&request);
    state.requests.push(request);

    let is_direct = body["tools"].as_array().is_some_and(|tools| tools.iter().any(|it| it["name"] == "exec_command"));
    let id = format!("resp_{number}");
    let usage = json!({
        "input_tokens": tokens.input,
        "input_tokens_details": {"cached_tokens": tokens.cached_input},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning_output},
        "total_tokens": tokens.input + tokens.output,
    });
    let events = [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item(reply, number, is_direct)}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ];
    events.map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).concat()
}

fn item(reply: Reply, number: u64, is_direct: bool) -> Value {
    let call_id = format!("call_{number}");
    let command = match reply {
        Reply::Run(command) => command,
        Reply::Say(text) => {
            let content = json!([{"type": "output_text", "text": text}]);
            return json!({"type": "message", "role": "assistant", "id": format!("msg_{number}"), "content": content});
        }
    };
    // The model asks for more than any limit that we set, so that the settings decide.
    let arguments = json!({"cmd": command, "yield_time_ms": 30_000, "max_output_tokens": 30_000});
    if is_direct {
        return json!({"type": "function_call", "name": "exec_command", "call_id": call_id, "arguments": arguments.to_string()});
    }
    let pragma = json!({"yield_time_ms": 60_000, "max_output_tokens": 30_000});
    let input = format!("// @exec: {pragma}\nconst r = await tools.exec_command({arguments});\ntext(r.output);");
    json!({"type": "custom_tool_call", "name": "exec", "call_id": call_id, "input": input})
}
