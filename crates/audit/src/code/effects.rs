//! The functions that matter, in Python's libraries, in Node's and in .NET. Adding one is adding its name to a row.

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
    /// Gives a shell a template, whose values it quotes.
    Template,
    Print,
    /// Its result shows all that its argument holds.
    Render,
    Hash,
    /// Tests its arguments against each other.
    Compare,
    ChangeMode,
    ChangeFolder,
    /// Lists a whole folder.
    Walk,
    /// Makes the archive that is its first argument from a folder.
    Pack,
    /// Unpacks its first argument into its second.
    Unpack,
    /// Serves the files of a folder, or of the current one.
    Serve,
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
    (Open, "zipfile.ZipFile tarfile.open gzip.open"),
    (Print, "print pprint pprint.pprint sys.{stdout.write,stderr.write} click.echo rich.print"),
    (Render, "dict sorted list repr json.dumps yaml.dump pprint.pformat"),
    (Hash, "hashlib.{sha256,sha384,sha512,sha3_256,blake2b,new,file_digest}"),
    (Compare, "hmac.compare_digest secrets.compare_digest"),
    (ChangeMode, "os.{chmod,fchmod}"),
    (ChangeFolder, "os.chdir"),
    (Walk, "os.walk"),
    (Pack, "shutil.make_archive"),
    (Unpack, "shutil.unpack_archive"),
    (Serve, "http.server.{HTTPServer,ThreadingHTTPServer,test,SimpleHTTPRequestHandler} socketserver.TCPServer"),
    (Serve, "flask.send_from_directory fastapi.staticfiles.StaticFiles"),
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
    (Start, "execa.{execa,execaSync} Bun.spawnSync"),
    (DeleteTree, "fs.{remove,removeSync,emptyDir,emptyDirSync} rimraf rimraf.{sync,rimraf,rimrafSync}"),
    (Template, "zx.$ bun.$ Bun.$ execa.$"),
    (Print, "console.{log,error,warn,info,debug,table,dir} process.{stdout.write,stderr.write}"),
    (Render, "JSON.stringify Object.{entries,values} util.inspect"),
    (Hash, "crypto.{createHash,hash,subtle.digest} Bun.CryptoHasher"),
    (Compare, "crypto.timingSafeEqual assert.{equal,strictEqual}"),
    (ChangeMode, "fs.{chmod,chmodSync}"),
    (ChangeFolder, "process.chdir"),
    (Unpack, "extract-zip decompress tar.{x,extract}"),
    (Serve, "express.static serve-static serve-index koa-static"),
];

/// In lower case and with no `System.`, since PowerShell takes either.
const DOTNET: &[(CallEffect, &str)] = &[
    (Evaluate, "scriptblock.create management.automation.scriptblock.create"),
    (Request, "net.webclient.{downloadstring,downloaddata,uploadstring,uploaddata}"),
    (Retrieve, "net.webclient.downloadfile"),
    (Read, "io.file.{readalltext,readallbytes,readalllines}"),
    (Write, "io.file.{writealltext,writeallbytes,appendalltext}"),
    (DeleteTree, "io.directory.delete"),
    (Decode, "convert.frombase64string"),
    (Variable, "environment.getenvironmentvariable"),
    (Path, "io.path.combine"),
    (Fixed("/tmp"), "io.path.gettemppath"),
    (Temporary, "io.path.gettempfilename"),
    (Print, "console.writeline"),
    (Unpack, "io.compression.zipfile.extracttodirectory"),
];

const INPUTS: [&str; 7] = ["$args", "sys.argv", "sys.stdin", "process.argv", "process.stdin", "Deno.args", "Bun.argv"];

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
    static EFFECTS: LazyLock<[HashMap<String, CallEffect>; 3]> = LazyLock::new(|| [PYTHON, NODE, DOTNET].map(index));
    let [python, node, dotnet] = &*EFFECTS;
    let table = match language {
        _ if name.is_empty() => return None,
        Language::Python => python,
        Language::PowerShell => dotnet,
        _ => node,
    };
    table.get(name).copied()
}

/// The first word of each name in Python and JavaScript whose call can be a finding, or can reach any other by a string.
pub(super) fn telling_roots() -> impl Iterator<Item = &'static str> {
    let is_telling = |(effect, _): &&(CallEffect, &str)| {
        !matches!(effect, Path | Render | Quote | Input | Print | Hash | Compare | Decode | LoadDotenv)
    };
    let names = PYTHON.iter().chain(NODE).filter(is_telling).flat_map(|(_, names)| names.split(' '));
    names.filter_map(|name| name.split(['.', '-']).next())
}

pub(super) fn is_environment(name: &str) -> bool {
    ["os.environ", "process.env", "Bun.env"].contains(&name)
}

/// What a name stands for that the file has not given a value, under the one spelling that the tables have.
pub(super) fn named(language: Language, name: &str) -> Value {
    let prefixes: &[&str] = match language {
        Language::Python => &["builtins.", "__builtins__."],
        Language::PowerShell => &["system."],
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
        "__file__" | "__dirname" | "__filename" | "$psscriptroot" => Value::harmless(),
        "$home" => Value::text("~"),
        "$pwd" => Value::text("."),
        "$profile" => Value::text("~/Documents/PowerShell/Microsoft.PowerShell_profile.ps1"),
        "$true" => Value::text("true"),
        "$false" => Value::text("false"),
        "$null" => Value::text(""),
        "$_" | "$psitem" => Value::unknown(),
        unassigned if language == Language::PowerShell && unassigned.starts_with('$') => {
            Value::unknown().maybe_empty(unassigned.trim_start_matches('$'))
        }
        _ => Value::unknown(),
    };
    Value { name, ..value }
}
