//! What the functions that matter do with their arguments, in Python's libraries and in Node's.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::value::{HOLE, Taint, Value};
use super::{Language, places};
use crate::watch::Watch;
use crate::{Need, Rule};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// Gives its first argument to a shell.
    Shell,
    /// Starts a program, through a shell if an option says so.
    Start,
    Evaluate,
    Unpickle,
    /// Unsafe unless it is given a safe loader.
    LoadYaml,
    /// Unsafe only if an option asks for pickles.
    LoadArrays,
    Request,
    /// Makes what requests are sent through.
    Client,
    /// Saves a URL to a file.
    Retrieve,
    InsecureContext,
    Open,
    Read,
    Write,
    Copy,
    DeleteTree,
    Decode,
    /// Makes a socket the standard input.
    Duplicate,
    Input,
    /// Its result is safe in a shell command.
    Quote,
    Variable,
    /// A copy of the environment, or some other view of all of it.
    Environment,
    LoadDotenv,
    /// Joins its arguments as a path. One alone is given back.
    Path,
    Fixed(&'static str),
    Temporary,
    TemporaryName,
    Import,
    Attribute,
}

use Effect::*;

/// Each name with a `{a,b}` in it stands for several.
const PYTHON: &[(Effect, &str)] = &[
    (Shell, "os.{system,popen} subprocess.{getoutput,getstatusoutput} asyncio.create_subprocess_shell"),
    (Start, "subprocess.{run,call,check_call,check_output,Popen} pty.spawn"),
    (Evaluate, "eval exec"),
    (
        Unpickle,
        "pickle.{load,loads,Unpickler} _pickle.{load,loads} cPickle.{load,loads} dill.{load,loads} \
         cloudpickle.{load,loads} marshal.{load,loads}",
    ),
    (
        Unpickle,
        "shelve.open joblib.load jsonpickle.decode pandas.read_pickle pd.read_pickle \
         yaml.{unsafe_load,unsafe_load_all}",
    ),
    (LoadYaml, "yaml.{load,load_all}"),
    (LoadArrays, "numpy.load np.load torch.load"),
    (
        Request,
        "requests.{get,post,put,patch,delete,head,request} httpx.{get,post,put,patch,delete,head,request,stream} \
         urllib.request.{urlopen,Request} urllib2.urlopen urllib3.request",
    ),
    (
        Client,
        "requests.{Session,session} httpx.{Client,AsyncClient} aiohttp.{ClientSession,TCPConnector} \
         urllib3.PoolManager http.client.{HTTPConnection,HTTPSConnection} socket.{socket,create_connection}",
    ),
    (Retrieve, "urllib.request.urlretrieve"),
    (InsecureContext, "ssl._create_unverified_context"),
    (Open, "open io.open codecs.open aiofiles.open"),
    (Copy, "shutil.{copy,copy2,copyfile,copytree,move} os.symlink"),
    (DeleteTree, "shutil.rmtree"),
    (
        Decode,
        "base64.{b64decode,b32decode,b16decode,b85decode,a85decode,urlsafe_b64decode,decodebytes} \
         binascii.{unhexlify,a2b_base64} bytes.fromhex codecs.decode zlib.decompress lzma.decompress",
    ),
    (Duplicate, "os.dup2"),
    (Input, "input argparse.ArgumentParser docopt.docopt fileinput.input"),
    (Quote, "shlex.{quote,join} pipes.quote int float len bool"),
    (Variable, "os.{getenv,environ.get,environ.pop}"),
    (Environment, "os.environ.{copy,items,values,keys,update,setdefault}"),
    (LoadDotenv, "dotenv.{load_dotenv,dotenv_values} load_dotenv"),
    (
        Path,
        "str compile Path pathlib.Path os.path.{join,expanduser,expandvars,abspath,realpath,normpath} os.fspath \
         textwrap.dedent glob.glob",
    ),
    (Fixed("~"), "Path.home pathlib.Path.home"),
    (Fixed("/tmp"), "tempfile.gettempdir"),
    (Temporary, "tempfile.{mkdtemp,mkstemp,NamedTemporaryFile,TemporaryDirectory}"),
    (TemporaryName, "tempfile.mktemp"),
    (Import, "__import__ importlib.import_module"),
    (Attribute, "getattr"),
];

const NODE: &[(Effect, &str)] = &[
    (Shell, "child_process.{exec,execSync} execSync shelljs.exec"),
    (Start, "child_process.{spawn,spawnSync,execFile,execFileSync} spawnSync execFileSync execa Bun.spawn"),
    (Evaluate, "eval Function vm.{runInThisContext,runInNewContext,runInContext,Script,compileFunction}"),
    (Unpickle, "node-serialize.unserialize funcster.deepDeserialize"),
    (
        Request,
        "fetch node-fetch undici.{fetch,request} axios axios.{get,post,put,patch,request} got got.{get,post} \
         http.{get,request} https.{get,request} navigator.sendBeacon",
    ),
    (Client, "axios.create WebSocket ws net.{connect,createConnection,Socket}"),
    (Read, "fs.{readFile,readFileSync,createReadStream,readdir,readdirSync} Deno.readTextFile Bun.file"),
    (Write, "fs.{writeFile,writeFileSync,appendFile,appendFileSync,createWriteStream} Deno.writeTextFile Bun.write"),
    (Copy, "fs.{copyFile,copyFileSync,cp,cpSync,rename,renameSync,symlink,symlinkSync}"),
    (DeleteTree, "fs.{rm,rmSync,rmdirSync}"),
    (Decode, "atob Buffer.from zlib.{inflateSync,gunzipSync}"),
    (Input, "readline.createInterface util.parseArgs"),
    (Quote, "shell-quote.quote Number parseInt parseFloat"),
    (Variable, "Deno.env.get"),
    (LoadDotenv, "dotenv.config"),
    (Path, "String path.{join,resolve,normalize} util.promisify promisify URL"),
    (Fixed("~"), "os.homedir"),
    (Fixed("/tmp"), "os.tmpdir"),
    (Temporary, "fs.{mkdtemp,mkdtempSync}"),
    (Import, "require"),
];

const INPUTS: [&str; 6] = ["sys.argv", "sys.stdin", "process.argv", "process.stdin", "Deno.args", "Bun.argv"];
/// The names of the values that have methods which matter.
const CLIENT: &str = "a client";
const FILE: &str = "a file";
const SENDERS: [&str; 12] =
    ["get", "post", "put", "patch", "request", "stream", "send", "sendall", "connect", "recv", "write", "end"];
/// The options of a request that authenticate it.
const PROOFS: [&str; 6] = ["headers", "auth", "cert", "key", "cookies", "context"];

fn effect(language: Language, name: &str) -> Option<Effect> {
    fn index(table: &[(Effect, &str)]) -> HashMap<String, Effect> {
        let spelt = |name: &str| match name.split_once('{') {
            Some((start, ends)) => {
                Vec::from_iter(ends.trim_end_matches('}').split(',').map(|end| format!("{start}{end}")))
            }
            None => vec![name.to_owned()],
        };
        table.iter().flat_map(|(effect, names)| names.split(' ').flat_map(spelt).map(|name| (name, *effect))).collect()
    }
    static EFFECTS: LazyLock<[HashMap<String, Effect>; 2]> = LazyLock::new(|| [PYTHON, NODE].map(index));
    let [python, node] = &*EFFECTS;
    if language == Language::Python { python } else { node }.get(name).copied()
}

pub(super) fn is_known(language: Language, name: &str) -> bool {
    effect(language, name).is_some()
}

pub(super) fn is_environment(name: &str) -> bool {
    ["os.environ", "process.env", "Bun.env"].contains(&name)
}

/// What a name stands for that the file has not given a value, under the one spelling that the tables have.
pub(super) fn named(language: Language, name: &str) -> Value {
    let prefixes: &[&str] = if language == Language::Python {
        &["builtins.", "__builtins__."]
    } else {
        &["node:", "globalThis.", "global.", "window."]
    };
    let name = prefixes.iter().fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
    let name = if ["fs/promises", "fs.promises", "fs-extra"].iter().any(|alias| name.starts_with(alias)) {
        name.replacen("/promises", "", 1).replacen(".promises", "", 1).replacen("-extra", "", 1)
    } else {
        name.trim_end_matches(".default").to_owned()
    };
    let value = match name.as_str() {
        input if INPUTS.contains(&input) => Value::from(Taint::INPUT, "the script's input"),
        whole if is_environment(whole) => Value::from(Taint::SETTINGS, "the whole environment"),
        "sys.executable" => Value::text("python"),
        "process.execPath" => Value::text("node"),
        "__file__" | "__dirname" | "__filename" => Value::harmless(),
        _ => Value::unknown(),
    };
    Value { name, ..value }
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub language: Language,
    pub function: &'a Value,
    /// What stands before the last dot, and what after it.
    pub receiver: &'a Value,
    pub method: &'a str,
    pub arguments: &'a [Value],
    /// Python's keyword arguments.
    pub options: &'a [Value],
}

impl<'a> Call<'a> {
    /// A keyword argument, or in JavaScript an entry of an object among the arguments.
    fn option(self, name: &str) -> Option<&'a Value> {
        let objects = self
            .arguments
            .iter()
            .filter(|_| self.language != Language::Python)
            .flat_map(|argument| argument.items.iter());
        self.options.iter().chain(objects).find(|option| option.label == name)
    }

    fn is_set(self, option: &str, to: &str) -> bool {
        self.option(option).is_some_and(|value| value.text == to)
    }

    fn argument(self, at: usize) -> Value {
        self.arguments.get(at).or(self.options.first().filter(|_| at == 0)).cloned().unwrap_or_else(Value::unknown)
    }

    fn all(self) -> Value {
        Value::mixed([self.function].into_iter().chain(self.arguments).chain(self.options))
    }

    /// Tells `watch` what the call does, and returns its result.
    pub(super) fn make(self, watch: &mut Watch) -> Value {
        let (name, first) = (self.function.name.as_str(), self.argument(0));
        let Some(effect) = effect(self.language, name) else { return self.of_method(&first, watch) };
        match effect {
            Shell => return watch.runs(Language::Shell, &first, false),
            Start => return self.start(&first, watch),
            Evaluate if name == "Function" => {
                drop(watch.runs(self.language, self.arguments.last().unwrap_or(&Value::text("")), false))
            }
            Evaluate => drop(watch.runs(self.language, &first, false)),
            Unpickle if first.has(Taint::DECODED) && !first.has(Taint::INPUT | Taint::DOWNLOAD) => {
                watch.runs_foreign(&first);
            }
            Unpickle => watch.deserialises(name, &first),
            LoadYaml | LoadArrays => self.load(effect, &first, watch),
            Request => return self.request(watch),
            Client => {
                self.check_verifying(watch);
                let host = Value::text(format!("http://{}", first.elements().first().unwrap_or(&first).text))
                    .host
                    .or(self.all().host);
                return Value { name: CLIENT.into(), host, ..Value::unknown() };
            }
            Retrieve => {
                let answer = watch.requests(&first, &Value::unknown(), &Value::unknown());
                watch.writes(&self.argument(1), &answer);
                return answer;
            }
            InsecureContext => watch.skips_tls_check(name),
            Open => return self.open(&first, 1, watch),
            Read => {
                return if first.text == "0" {
                    Value::from(Taint::INPUT, "the script's input")
                } else {
                    watch.reads(&first)
                };
            }
            Write => {
                watch.writes(&first, &self.argument(1));
                return Value { name: FILE.into(), ..first };
            }
            Copy => {
                let content = watch.reads(&first);
                watch.writes(&self.argument(1), &content);
            }
            DeleteTree => watch.deletes(&first),
            Decode
                if name == "Buffer.from"
                    && !["base64", "hex", "base64url"].contains(&self.argument(1).text.as_str()) => {}
            Decode => return Value::from(Taint::DECODED, &first.shown()).tainted_by(&first),
            Duplicate if first.name.starts_with(CLIENT) && self.argument(1).text == "0" => {
                watch.flag(Rule::RemoteShell, "it makes a socket the standard input of what it starts")
            }
            Duplicate | Environment => {}
            Input => return Value::from(Taint::INPUT, "the script's input"),
            Quote => return Value::harmless().tainted_by(&first.keeping(Taint::SECRETS)),
            Variable => return watch.reads_variable(&first.text).tainted_by(&self.argument(1)),
            LoadDotenv => watch.need(Need::ProjectSecrets),
            Path if self.arguments.len() == 1 || name == "compile" => {
                return Value::text(first.text.replace("$HOME", "~")).tainted_by(&first).called(&first.name);
            }
            Path => return Value::joined(self.arguments, "/"),
            Fixed(text) => return Value::text(text),
            Temporary => return watch.temporary(),
            TemporaryName => {
                watch.flag(Rule::PredictableTempFile, "`tempfile.mktemp` names a file and does not make it")
            }
            Import => {
                watch.runs_file(&first);
                return named(self.language, &first.text);
            }
            Attribute => {
                return named(self.language, &format!("{}.{}", first.name, self.argument(1).text)).tainted_by(&first);
            }
        }
        self.all()
    }

    /// Methods are told by their own names, since the type of what they are called on is seldom known.
    fn of_method(self, first: &Value, watch: &mut Watch) -> Value {
        let Self { receiver, method, .. } = self;
        match method {
            _ if receiver.name == CLIENT && SENDERS.contains(&method) => return self.request(watch),
            "write" | "writelines" if receiver.name == FILE => watch.stores(receiver, first),
            "read_text" | "read_bytes" | "iterdir" | "glob" | "rglob" => return watch.reads(receiver),
            // As a parser of settings does.
            "read" if first.has(Taint::PATHS) => return watch.reads(first),
            "write_text" | "write_bytes" => watch.writes(receiver, first),
            "open" if !receiver.is_opaque() || receiver.has(Taint::PATHS) => return self.open(receiver, 0, watch),
            "expanduser" | "resolve" | "absolute" | "strip" | "trim" | "as_posix" | "encode"
                if self.arguments.is_empty() =>
            {
                return receiver.clone();
            }
            "joinpath" => return Value::joined([receiver].into_iter().chain(self.arguments), "/"),
            "format" if !receiver.is_opaque() => return self.format(),
            "join" if self.language == Language::Python && !first.items.is_empty() => {
                return Value::joined(first.items.iter(), &receiver.text);
            }
            "join" if !receiver.items.is_empty() => return Value::joined(receiver.items.iter(), &first.text),
            "get" if first.text.starts_with(char::is_uppercase) => return self.all().keeping(!Taint::SETTINGS),
            // As in `.then(eval)`.
            "then" if effect(self.language, &first.name) == Some(Evaluate) => {
                drop(watch.runs(self.language, receiver, false))
            }
            _ => {}
        }
        let named = if receiver.name == CLIENT && method == "fileno" { CLIENT } else { "" };
        self.all().called(named)
    }

    /// `"{} {name}".format(…)` and `"%s" % …`.
    fn format(self) -> Value {
        let given = self.arguments.iter().flat_map(Value::elements).chain(self.options);
        let (mut values, mut text, mut rest) = (given.clone(), String::new(), self.receiver.text.as_str());
        while let Some(at) = rest.find(['{', '%']) {
            let (before, from) = rest.split_at(at);
            let end = if from.starts_with('{') { from.find('}') } else { from.find(['s', 'd', 'r', 'f']) };
            let Some((_, after)) = end.and_then(|end| from.split_at_checked(end + 1)) else { break };
            text += before;
            text += &values.next().map_or(HOLE.into(), |value| value.text.clone());
            rest = after;
        }
        given.fold(Value::text(text + rest).tainted_by(self.receiver), Value::tainted_by)
    }

    fn start(self, first: &Value, watch: &mut Watch) -> Value {
        let more =
            self.arguments.get(1).filter(|_| self.language != Language::Python).map_or(&[][..], |list| &list.items);
        let words =
            Vec::from_iter(first.elements().iter().chain(more.iter().filter(|word| word.label.is_empty())).cloned());
        if self.option("shell").is_some_and(|shell| !["false", "", "0"].contains(&shell.text.as_str())) {
            return watch.runs(Language::Shell, &Value::joined(&words, " "), false);
        }
        // A list that is not known may hold anything, and is not itself the code of a program.
        let output = if first.is_opaque() && first.items.is_empty() {
            Value::unknown()
        } else {
            watch.starts(&words, self.option("input").unwrap_or(&Value::unknown()))
        };
        Value::mixed([&output])
    }

    fn load(self, effect: Effect, data: &Value, watch: &mut Watch) {
        let loader = self.arguments.get(1).or(self.option("Loader")).map(|loader| loader.name.as_str());
        let is_unsafe = match effect {
            LoadYaml => !loader.is_some_and(|name| name.contains("Safe") || name.contains("Base")),
            _ => self.is_set("allow_pickle", "true") || self.is_set("weights_only", "false"),
        };
        if is_unsafe {
            watch.deserialises(&self.function.name, data);
        }
    }

    fn open(self, path: &Value, mode: usize, watch: &mut Watch) -> Value {
        let mode = self.arguments.get(mode).or(self.option("mode"));
        if !mode.is_some_and(|mode| mode.text.contains(['w', 'a', 'x', '+'])) {
            return watch.reads(path);
        }
        watch.writes(path, &Value::unknown());
        Value { name: FILE.into(), ..path.clone() }
    }

    fn check_verifying(self, watch: &mut Watch) {
        let is_local = self.argument(0).host.as_deref().is_some_and(places::is_local);
        if let Some(option) = ["verify", "ssl"].into_iter().find(|option| self.is_set(option, "false") && !is_local) {
            watch.skips_tls_check(&format!("{option}=False"));
        }
    }

    fn request(self, watch: &mut Watch) -> Value {
        self.check_verifying(watch);
        let unknown = Value::unknown();
        let is_verb = |value: &&Value| ["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&value.text.as_str());
        let (mut url, mut body, mut proof) = (None, unknown.clone(), unknown.clone());
        let sends_alone = ["send", "sendall", "write", "end"].contains(&self.method);
        for argument in
            self.option("url").into_iter().chain(self.arguments.iter().filter(|one| !is_verb(one))).chain(self.options)
        {
            if url.is_none() && !sends_alone && argument.items.is_empty() && !PROOFS.contains(&argument.label.as_str())
            {
                url = Some(argument.clone());
                continue;
            }
            for part in if PROOFS.contains(&argument.label.as_str()) {
                std::slice::from_ref(argument)
            } else {
                argument.elements()
            } {
                if PROOFS.contains(&part.label.as_str()) {
                    proof = proof.tainted_by(part)
                } else {
                    body = body.tainted_by(part)
                }
            }
        }
        let mut url = url.unwrap_or(unknown);
        let named = ["hostname", "host"]
            .into_iter()
            .find_map(|key| self.option(key))
            .or(self.arguments.first().and_then(|address| address.items.first()));
        url.host = url
            .host
            .or_else(|| self.receiver.host.clone())
            .or_else(|| Value::text(format!("http://{}", named?.text)).host);
        let answer = watch.requests(&url, &body, &proof);
        // Node's request is written to afterwards, and urllib's is opened afterwards.
        match self.function.name.as_str() {
            "http.request" | "https.request" => Value { name: CLIENT.into(), host: url.host, ..answer },
            "urllib.request.Request" => Value::text(url.text).tainted_by(&Value { host: url.host, ..Value::unknown() }),
            _ => answer,
        }
    }
}
