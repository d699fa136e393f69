//! The functions that matter, in Python's libraries and in Node's. Adding one is adding its name to a row.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Language;
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CallEffect {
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

use CallEffect::*;

/// Each name with a `{a,b}` in it stands for several.
const PYTHON: &[(CallEffect, &str)] = &[
    (Shell, "os.{system,popen} subprocess.{getoutput,getstatusoutput} asyncio.create_subprocess_shell"),
    (Start, "subprocess.{run,call,check_call,check_output,Popen} pty.spawn"),
    (Evaluate, "eval exec"),
    (Unpickle, "pickle.{load,loads,Unpickler} _pickle.{load,loads} cPickle.{load,loads} dill.{load,loads}"),
    (Unpickle, "cloudpickle.{load,loads} marshal.{load,loads} shelve.open joblib.load jsonpickle.decode"),
    (Unpickle, "pandas.read_pickle pd.read_pickle yaml.{unsafe_load,unsafe_load_all}"),
    (LoadYaml, "yaml.{load,load_all}"),
    (LoadArrays, "numpy.load np.load torch.load"),
    (Request, "requests.{get,post,put,patch,delete,head,request}"),
    (Request, "httpx.{get,post,put,patch,delete,head,request,stream}"),
    (Request, "urllib.request.{urlopen,Request} urllib2.urlopen urllib3.request"),
    (Client, "requests.{Session,session} httpx.{Client,AsyncClient} aiohttp.{ClientSession,TCPConnector}"),
    (Client, "urllib3.PoolManager http.client.{HTTPConnection,HTTPSConnection} socket.{socket,create_connection}"),
    (Retrieve, "urllib.request.urlretrieve"),
    (InsecureContext, "ssl._create_unverified_context"),
    (Open, "open io.open codecs.open aiofiles.open"),
    (Copy, "shutil.{copy,copy2,copyfile,copytree,move} os.symlink"),
    (DeleteTree, "shutil.rmtree"),
    (Decode, "base64.{b64decode,b32decode,b16decode,b85decode,a85decode,urlsafe_b64decode,decodebytes}"),
    (Decode, "binascii.{unhexlify,a2b_base64} bytes.fromhex codecs.decode zlib.decompress lzma.decompress"),
    (Duplicate, "os.dup2"),
    (Input, "input argparse.ArgumentParser docopt.docopt fileinput.input"),
    (Quote, "shlex.{quote,join} pipes.quote int float len bool"),
    (Variable, "os.{getenv,environ.get,environ.pop}"),
    (Environment, "os.environ.{copy,items,values,keys,update,setdefault}"),
    (LoadDotenv, "dotenv.{load_dotenv,dotenv_values} load_dotenv"),
    (Path, "os.path.{join,expanduser,expandvars,abspath,realpath,normpath} os.fspath"),
    (Path, "str compile Path pathlib.Path textwrap.dedent glob.glob"),
    (Fixed("~"), "Path.home pathlib.Path.home"),
    (Fixed("/tmp"), "tempfile.gettempdir"),
    (Temporary, "tempfile.{mkdtemp,mkstemp,NamedTemporaryFile,TemporaryDirectory}"),
    (TemporaryName, "tempfile.mktemp"),
    (Import, "__import__ importlib.import_module"),
    (Attribute, "getattr"),
];

const NODE: &[(CallEffect, &str)] = &[
    (Shell, "child_process.{exec,execSync} execSync shelljs.exec"),
    (Start, "child_process.{spawn,spawnSync,execFile,execFileSync} spawnSync execFileSync execa Bun.spawn"),
    (Evaluate, "eval Function vm.{runInThisContext,runInNewContext,runInContext,Script,compileFunction}"),
    (Unpickle, "node-serialize.unserialize funcster.deepDeserialize"),
    (Request, "fetch node-fetch undici.{fetch,request} axios axios.{get,post,put,patch,request} got got.{get,post}"),
    (Request, "http.{get,request} https.{get,request} navigator.sendBeacon"),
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

pub(super) fn effect(language: Language, name: &str) -> Option<CallEffect> {
    fn index(table: &[(CallEffect, &str)]) -> HashMap<String, CallEffect> {
        let spelt = |name: &str| match name.split_once('{') {
            Some((start, ends)) => {
                Vec::from_iter(ends.trim_end_matches('}').split(',').map(|end| format!("{start}{end}")))
            }
            None => vec![name.to_owned()],
        };
        table.iter().flat_map(|(effect, names)| names.split(' ').flat_map(spelt).map(|name| (name, *effect))).collect()
    }
    static EFFECTS: LazyLock<[HashMap<String, CallEffect>; 2]> = LazyLock::new(|| [PYTHON, NODE].map(index));
    let [python, node] = &*EFFECTS;
    if language == Language::Python { python } else { node }.get(name).copied()
}

pub(super) fn is_environment(name: &str) -> bool {
    ["os.environ", "process.env", "Bun.env"].contains(&name)
}

/// What a name stands for that the file has not given a value, under the one spelling that the tables have.
pub(super) fn named(language: Language, name: &str) -> Value {
    let prefixes: &[&str] = match language {
        Language::Python => &["builtins.", "__builtins__."],
        _ => &["node:", "globalThis.", "global.", "window."],
    };
    let name = prefixes.iter().fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
    let name = if ["fs/promises", "fs.promises", "fs-extra"].iter().any(|alias| name.starts_with(alias)) {
        name.replacen("/promises", "", 1).replacen(".promises", "", 1).replacen("-extra", "", 1)
    } else {
        name.trim_end_matches(".default").to_owned()
    };
    let value = match name.as_str() {
        input if INPUTS.contains(&input) => Value::input(),
        whole if is_environment(whole) => Value::environment(),
        "sys.executable" => Value::text("python"),
        "process.execPath" => Value::text("node"),
        "__file__" | "__dirname" | "__filename" => Value::harmless(),
        _ => Value::unknown(),
    };
    Value { name, ..value }
}
