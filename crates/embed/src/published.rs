//! Reads a model's weights from the file that its makers publish.

use std::collections::{BTreeMap, HashMap};

use rten_onnx::onnx::{DataType, ModelProto, TensorProto};
use safetensors::SafeTensors;
use skillhold_model::Result;

use crate::{Family, failure};

/// Each tensor by its name in the `transformers` library. A matrix has a row for each output.
pub(crate) type Tensors = BTreeMap<String, Tensor>;

pub(crate) struct Tensor {
    pub columns: usize,
    pub values: Vec<f32>,
}

pub(crate) fn read(family: Family, bytes: &[u8]) -> Result<Tensors> {
    match family {
        Family::Bert => from_onnx(bytes),
        Family::XlmRoberta => from_safetensors(bytes),
    }
}

fn from_safetensors(bytes: &[u8]) -> Result<Tensors> {
    let widened = |[low, high]: &[u8; 2]| f32::from_le_bytes([0, 0, *low, *high]);
    let file = SafeTensors::deserialize(bytes).map_err(failure)?;
    let tensors = file.iter().map(|(name, view)| {
        let values = view.data().as_chunks().0.iter().map(widened).collect();
        (name.to_owned(), Tensor { columns: view.shape().last().copied().unwrap_or(1), values })
    });
    Ok(tensors.collect())
}

fn from_onnx(bytes: &[u8]) -> Result<Tensors> {
    let graph = ModelProto::parse_buf(bytes).map_err(failure)?.graph.ok_or_else(|| failure("it has no graph"))?;
    let stored = HashMap::from_iter(graph.initializer.iter().filter_map(|one| Some((one.name.as_deref()?, one))));
    // The weights of a product have lost their name, and its node has kept it.
    let products = graph.node.iter().filter_map(|node| {
        let layer = node.name.as_deref()?.strip_prefix('/')?.strip_suffix("/MatMul_quant")?;
        Some((node.input.get(1)?.as_str(), layer.replace('/', ".") + ".weight"))
    });
    let products: HashMap<_, _> = products.collect();
    let mut tensors = Tensors::new();
    for (name, proto) in &stored {
        let plain = Tensor { columns: proto.dims.last().map_or(1, |size| *size as usize), values: values(proto) };
        if let Some(stem) = name.strip_suffix("_quantized") {
            let restored = restored(plain, stem, &stored)?;
            match products.get(name) {
                Some(own) => tensors.insert(own.clone(), restored.transposed()),
                None => tensors.insert(stem.to_owned(), restored),
            };
        } else if name.ends_with(".weight") || name.ends_with(".bias") {
            tensors.insert((*name).to_owned(), plain);
        }
    }
    Ok(tensors)
}

fn values(proto: &TensorProto) -> Vec<f32> {
    let Some(raw) = proto.raw_data.as_ref().map(|raw| raw.borrow()) else {
        return proto.float_data.iter().copied().chain(proto.int32_data.iter().map(|value| *value as f32)).collect();
    };
    match proto.data_type {
        Some(DataType::UINT8) => raw.iter().copied().map(f32::from).collect(),
        Some(DataType::INT8) => raw.iter().map(|byte| byte.cast_signed().into()).collect(),
        _ => raw.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
    }
}

/// Undoes ONNX's quantisation, which has a scale and a zero for the whole tensor or for each column.
fn restored(mut tensor: Tensor, stem: &str, stored: &HashMap<&str, &TensorProto>) -> Result<Tensor> {
    let part = |suffix| {
        let name = format!("{stem}_{suffix}");
        stored.get(name.as_str()).map(|proto| values(proto)).ok_or_else(|| failure(format!("it has no {name}")))
    };
    let steps = part("scale")?.into_iter().zip(part("zero_point")?).cycle();
    tensor.values.iter_mut().zip(steps).for_each(|(value, (scale, zero))| *value = (*value - zero) * scale);
    Ok(tensor)
}

impl Tensor {
    fn transposed(&self) -> Self {
        let column = |at| self.values.iter().copied().skip(at).step_by(self.columns);
        Self { columns: self.values.len() / self.columns, values: (0..self.columns).flat_map(column).collect() }
    }
}
