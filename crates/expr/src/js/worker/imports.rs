//! Gives a snippet access to the parent's data, fetching each part when it is first used.
//!
//! A large object or list is a JavaScript `Proxy` around a real one that starts empty. Each trap of the proxy
//! fetches what the operation needs, and then lets it proceed. Any write fetches everything first.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use boa_engine::builtins::error::Error;
use boa_engine::object::builtins::{JsArray, JsProxy};
use boa_engine::property::{PropertyDescriptor, PropertyKey};
use boa_engine::{
    Context, JsArgs, JsNativeError, JsObject, JsResult, JsString, JsValue, NativeFunction, js_string,
};

use super::{helpers, hybrid, json};
use crate::js::protocol::{Channel, DataRequest, Handle, ParentReply, WireValue, WorkerMessage};

const READING_TRAPS: [&str; 3] = ["get", "has", "getOwnPropertyDescriptor"];
const WHOLE_TRAPS: [&str; 4] = ["ownKeys", "defineProperty", "deleteProperty", "preventExtensions"];
const MAX_BATCH: usize = 1024;

struct Imports {
    channel: Rc<RefCell<Channel>>,
    handler: JsObject,
    /// Where each proxy gets its content from, keyed by the proxy's target.
    sources: RefCell<HashMap<JsObject, ProxySource>>,
}

/// The parent's value behind a proxy, and how much of it has been fetched. For a list, `batch` is how many
/// items the next request fetches. It doubles each time, so reading a whole list takes few messages.
enum ProxySource {
    Object { handle: Handle, asked: HashSet<String>, is_complete: bool },
    List { handle: Handle, length: usize, batch: usize },
}

/// Makes the context's variables and the helpers appear as globals.
pub fn install(channel: Rc<RefCell<Channel>>, context: &mut Context) -> JsResult<()> {
    let handler = JsObject::with_null_proto();
    for name in READING_TRAPS.into_iter().chain(WHOLE_TRAPS) {
        let trap = NativeFunction::from_copy_closure(move |_, args, context| trap(name, args, context));
        handler.create_data_property(JsString::from(name), trap.to_js_function(context.realm()), context)?;
    }
    context.insert_data(Rc::new(Imports { channel, handler, sources: RefCell::default() }));

    let variables = JsProxy::builder(JsObject::with_object_proto(context.intrinsics()))
        .has(|_, args, context| {
            let (variables, key) = load_variable(args, context)?;
            variables.has_property(key, context).map(JsValue::from)
        })
        .get(|_, args, context| {
            let (variables, key) = load_variable(args, context)?;
            variables.get(key, context)
        })
        .build(context)?;
    context.global_object().set_prototype(Some(variables.into()));
    Ok(())
}

fn load_variable(args: &[JsValue], context: &mut Context) -> JsResult<(JsObject, PropertyKey)> {
    let variables = args.get_or_undefined(0).to_object(context)?;
    let key = args.get_or_undefined(1).to_property_key(context)?;
    if let PropertyKey::String(name) = &key
        && !variables.has_own_property(key.clone(), context)?
    {
        let name = name.to_std_string_lossy();
        let value = match ask(DataRequest::Variable(name.clone()), context)? {
            ParentReply::Value(WireValue::Undefined) => helpers::find(&name, context)?,
            answer => Some(import_answer(answer, context)?),
        };
        if let Some(value) = value {
            variables.create_data_property(key.clone(), value, context)?;
        }
    }
    Ok((variables, key))
}

pub fn import(wire: WireValue, context: &mut Context) -> JsResult<JsValue> {
    match wire {
        WireValue::Undefined => Ok(JsValue::undefined()),
        WireValue::Json(json) => JsValue::from_json(&json, context),
        WireValue::Object(handle) => {
            let source = ProxySource::Object { handle, asked: HashSet::new(), is_complete: false };
            proxy(JsObject::with_object_proto(context.intrinsics()), source, context)
        }
        WireValue::List { list, length } => {
            let array = JsObject::from(JsArray::new(context)?);
            array.set(js_string!("length"), length, true, context)?;
            proxy(array, ProxySource::List { handle: list, length, batch: 1 }, context)
        }
        WireValue::Function(handle) => {
            let function =
                NativeFunction::from_copy_closure(move |_, args, context| call(handle, args, context));
            Ok(function.to_js_function(context.realm()).into())
        }
        WireValue::Hybrid { text, json } => hybrid::build(&text, *json, context),
    }
}

/// Calls the function `name` of JavaScript's `Reflect`, which performs a proxy's default behaviour.
pub fn reflect(name: &str, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let function = context.intrinsics().objects().reflect().get(JsString::from(name), context)?;
    function.to_object(context)?.call(&JsValue::undefined(), args, context)
}

fn imports(context: &Context) -> JsResult<Rc<Imports>> {
    let imports = context.get_data::<Rc<Imports>>().cloned();
    imports.ok_or_else(|| JsNativeError::error().with_message("the worker has no parent").into())
}

fn ask(request: DataRequest, context: &Context) -> JsResult<ParentReply> {
    let imports = imports(context)?;
    let mut channel = imports.channel.borrow_mut();
    let answer = channel.send(&WorkerMessage::Ask(request)).and_then(|()| channel.receive());
    answer.map_err(|error| JsNativeError::error().with_message(error.to_string()).into())
}

fn import_answer(answer: ParentReply, context: &mut Context) -> JsResult<JsValue> {
    match answer {
        ParentReply::Value(wire) => import(wire, context),
        ParentReply::Throw(message) => Err(JsNativeError::error().with_message(message).into()),
        ParentReply::Members(_) | ParentReply::Items(_) => Ok(JsValue::undefined()),
    }
}

fn call(function: Handle, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    // JSON has no `undefined`, so trailing ones are dropped, as if those arguments had been left out.
    let given = args.iter().rposition(|arg| !arg.is_undefined()).map_or(0, |last| last + 1);
    let mut arguments = Vec::new();
    for arg in &args[..given] {
        let is_error = arg.as_object().is_some_and(|object| object.is::<Error>());
        let arg = if is_error { arg.to_string(context)?.into() } else { arg.clone() };
        arguments.push(json::stringify(&arg, context)?.unwrap_or_else(|| "null".to_owned()));
    }
    import_answer(ask(DataRequest::Call { function, arguments }, context)?, context)
}

fn proxy(target: JsObject, source: ProxySource, context: &mut Context) -> JsResult<JsValue> {
    let imports = imports(context)?;
    imports.sources.borrow_mut().insert(target.clone(), source);
    let constructor = context.intrinsics().constructors().proxy().constructor();
    constructor.construct(&[target.into(), imports.handler.clone().into()], None, context).map(JsValue::from)
}

fn trap(name: &str, args: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let target = args.get_or_undefined(0).to_object(context)?;
    let imports = imports(context)?;
    // The entry is taken out while it loads, because loading may add more proxies to `sources`.
    let source = imports.sources.borrow_mut().remove(&target);
    if let Some(mut source) = source {
        if READING_TRAPS.contains(&name) {
            source.load(&target, args.get_or_undefined(1).to_property_key(context)?, context)?;
        } else {
            source.load_all(&target, context)?;
        }
        if !matches!(source, ProxySource::List { length: 0, .. }) {
            imports.sources.borrow_mut().insert(target, source);
        }
    }
    reflect(name, args, context)
}

impl ProxySource {
    fn load(&mut self, target: &JsObject, key: PropertyKey, context: &mut Context) -> JsResult<()> {
        if target.has_own_property(key.clone(), context)? {
            return Ok(());
        }
        match (self, &key) {
            (ProxySource::List { handle, length, batch }, PropertyKey::Index(index)) => {
                let index = index.get() as usize;
                if index < *length {
                    let start = index - index % *batch;
                    load_items(target, *handle, start..(start + *batch).min(*length), context)?;
                    *batch = (*batch * 2).min(MAX_BATCH);
                }
            }
            (ProxySource::List { .. }, _) | (_, PropertyKey::Symbol(_)) => {}
            (ProxySource::Object { handle, asked, is_complete }, _) => {
                let name = JsValue::from(key.clone()).to_string(context)?.to_std_string_lossy();
                if asked.insert(name.clone()) {
                    let answer = ask(DataRequest::Member { object: *handle, key: name }, context)?;
                    let value = import_answer(answer, context)?;
                    if !value.is_undefined() && target.is_extensible(context)? {
                        define(target, key, value, !*is_complete);
                    }
                }
            }
        }
        Ok(())
    }

    fn load_all(&mut self, target: &JsObject, context: &mut Context) -> JsResult<()> {
        match self {
            ProxySource::List { handle, length, .. } => {
                let length = std::mem::take(length);
                for start in (0..length).step_by(MAX_BATCH) {
                    load_items(target, *handle, start..(start + MAX_BATCH).min(length), context)?;
                }
            }
            ProxySource::Object { is_complete: true, .. } => {}
            ProxySource::Object { handle, asked, is_complete } => {
                *is_complete = true;
                // Members fetched earlier are removed and added again, to get the parent's key order.
                let mut early = HashMap::new();
                for key in target.own_property_keys(context)? {
                    early.insert(key.clone(), target.get(key.clone(), context)?);
                    target.delete_property_or_throw(key, context)?;
                }
                if let ParentReply::Members(members) = ask(DataRequest::Members { object: *handle }, context)?
                {
                    for (name, wire) in members {
                        let key = PropertyKey::from(JsString::from(name.as_str()));
                        let value = early.remove(&key).map_or_else(|| import(wire, context), Ok)?;
                        define(target, key, value, true);
                        asked.insert(name);
                    }
                }
                for (unlisted, value) in early {
                    define(target, unlisted, value, false);
                }
            }
        }
        Ok(())
    }
}

fn load_items(target: &JsObject, list: Handle, range: Range<usize>, context: &mut Context) -> JsResult<()> {
    let request = DataRequest::Items { list, start: range.start, count: range.len() };
    if let ParentReply::Items(items) = ask(request, context)? {
        for (index, wire) in range.zip(items) {
            if !target.has_own_property(index, context)? {
                define(target, index.into(), import(wire, context)?, true);
            }
        }
    }
    Ok(())
}

/// Adds an ordinary property to `target` directly, without going through a proxy or a setter.
pub fn define(target: &JsObject, key: PropertyKey, value: JsValue, enumerable: bool) {
    let property = PropertyDescriptor::builder().value(value).writable(true).configurable(true);
    target.insert_property(key, property.enumerable(enumerable));
}
