// A packed program as an app meets it: through ExecuTorch's own loaders and Module.

#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/data_loader/mmap_data_loader.h>
#include <executorch/extension/data_loader/shared_ptr_data_loader.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>
#include <executorch/runtime/platform/runtime.h>

#include "backend/packed/pack.h"
#include "backend/packed/packed_file.h"
#include "backend/packed/program_marks.h"
#include "tests/executorch/support.h"

namespace tare::test {
namespace {

namespace et = executorch::extension;

// A process takes one library as its backend, so each test has a process of its own.
class PackedProgram : public ::testing::Test {
 protected:
  void With(const char* library, const std::string& name, const std::function<void()>& body) {
    const auto run = [&] {
      backend = Must(tools::BackendLibrary::Load(library));
      {
        const tools::ScratchFolder folder = Scratch();
        original = Must(tools::ReadCase(TARE_TESTS_DIR "/" + name));
        path = folder / "packed.pte";
        Must(PackModel(*Must(ModelFile::Open(original.model, original.data)), path, {}, {}));
        body();
      }
      std::_Exit(HasFailure() ? 1 : 0);
    };
    EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
  }

  void ExpectRight(et::Module& module, const tools::Case::Run& run) const {
    std::vector<Array> inputs = Must(tools::ReadHostedInputs(run));
    const auto outputs =
        module.forward(et::from_blob(inputs[0].bytes.data(), {inputs[0].shape.begin(), inputs[0].shape.end()}));
    ASSERT_TRUE(outputs.ok());
    Must(tools::CompareOutputs({{Must(tools::ToArray(outputs->at(0)))}}, Must(tools::ReadArrays(run.outputs)),
                               original.tolerance));
  }

  tools::BackendLibrary backend;
  tools::Case original;
  std::string path;
};

TEST_F(PackedProgram, LoadsThroughEachDataLoaderAndCopiesNothing) {
  With(TARE_BACKEND_LIBRARY, "cases/gated_qb4", [&] {
    const auto bytes = std::make_shared<std::string>(Contents(path));
    using Mode = et::Module::LoadMode;
    std::vector<std::unique_ptr<et::Module>> modules;
    for (const Mode mode : {Mode::File, Mode::Mmap, Mode::MmapUseMlockIgnoreErrors})
      modules.push_back(std::make_unique<et::Module>(path, mode));
    modules.push_back(
        std::make_unique<et::Module>(std::make_unique<et::BufferDataLoader>(bytes->data(), bytes->size())));
    modules.push_back(std::make_unique<et::Module>(
        std::make_unique<et::SharedPtrDataLoader>(std::shared_ptr<void>(bytes, bytes->data()), bytes->size())));
    for (const auto& module : modules) {
      ASSERT_EQ(module->load(executorch::runtime::Program::Verification::InternalConsistency), Error::Ok);
      for (const tools::Case::Run& run : original.runs) ExpectRight(*module, run);
    }
    const tare_executorch_stats stats = *backend.stats();
    EXPECT_EQ(stats.payloads, modules.size());
    EXPECT_EQ(stats.misses + stats.heap_bytes + stats.source_bytes_read, 0);
  });
}

std::string Describe(const executorch::runtime::TensorInfo& tensor) {
  return Concat(static_cast<int>(tensor.scalar_type()), Shape::Of(tensor.sizes()), Shape::Of(tensor.dim_order()),
                int{tensor.is_memory_planned()});
}

std::vector<std::string> SignatureOf(et::Module& module, const std::string& method) {
  using executorch::runtime::Tag;
  const auto meta = module.method_meta(method);
  std::vector<std::string> ports;
  for (size_t i = 0; i < meta->num_inputs(); ++i) {
    const Tag tag = *meta->input_tag(i);
    ports.push_back("in " +
                    (tag == Tag::Tensor ? Describe(*meta->input_tensor_meta(i)) : Concat(static_cast<int>(tag))));
  }
  for (size_t i = 0; i < meta->num_outputs(); ++i) {
    const Tag tag = *meta->output_tag(i);
    ports.push_back("out " +
                    (tag == Tag::Tensor ? Describe(*meta->output_tensor_meta(i)) : Concat(static_cast<int>(tag))));
  }
  return ports;
}

TEST_F(PackedProgram, HasTheSameMethodsAndSignatures) {
  for (const char* name : {"programs/llm_custom_attention", "programs/ops_scalars", "programs/ops_channels_last"}) {
    With(TARE_BACKEND_LIBRARY, name, [&] {
      et::Module before(original.model), after(path);
      const auto methods = before.method_names();
      ASSERT_EQ(*after.method_names(), *methods);
      for (const std::string& method : *methods) {
        EXPECT_EQ(SignatureOf(after, method), SignatureOf(before, method)) << method;
        EXPECT_LE(after.method_meta(method)->num_instructions(), 1) << method;
      }
    });
  }
}

TEST_F(PackedProgram, EachLoadedMethodHasStateOfItsOwn) {
  With(TARE_BACKEND_LIBRARY, "programs/llm_plain_attention", [&] {
    tools::HostedModel first(backend, path, {}, {}), second(backend, path, {}, {});
    // The second stays a run behind, and would otherwise write over the keys of the first.
    for (size_t i = 1; i < original.runs.size(); ++i) {
      for (const auto& [model, run] :
           {std::pair(&first, &original.runs[i - 1]), std::pair(&second, &original.runs[std::max<size_t>(i, 2) - 2])}) {
        Must(tools::CompareOutputs(Must(model->Run(*run)), Must(tools::ReadArrays(run->outputs)), original.tolerance));
      }
    }
  });
}

TEST_F(PackedProgram, DamageFailsTheLoadAndSaysWhatToDo) {
  With(TARE_BACKEND_LIBRARY, "cases/gated_qb4", [&] {
    std::string bytes = Contents(path);
    bytes[bytes.size() * 2 / 3] ^= 1;
    Overwrite(path, bytes);
    EXPECT_FAILS(tools::HostedModel(backend, path, {}, {}).Load("forward"), "fetch it again");
  });
}

TEST_F(PackedProgram, SkippingChecksumsNeedsNoCacheFile) {
  With(TARE_BACKEND_LIBRARY, "programs/bert", [&] {
    // The last weight shares its checksum with no part of the program, which is always checked.
    std::string bytes = Contents(path);
    const uint64_t model_offset = PackedProgramHeader::In(std::as_bytes(std::span(bytes))).model_offset;
    const auto file = Must(PackedFile::Open(InMemory(bytes)));
    bytes[model_offset + std::ranges::max(file->table().entries, {}, &PackedFile::Entry::offset).offset] ^= 1;
    Overwrite(path, bytes);
    EXPECT_NE(et::Module(path).load_forward(), Error::Ok);
    EXPECT_EQ(Set("tare_skip_checksums", true), Error::Ok);
    EXPECT_EQ(et::Module(path).load_forward(), Error::Ok);
  });
}

TEST_F(PackedProgram, TheStockDelegateRefusesIt) {
  With(TARE_STOCK_LIBRARY, "cases/gated_qb4", [&] {
    EXPECT_EQ(et::Module(original.model).load_forward(), Error::Ok);
    EXPECT_EQ(et::Module(path).load_forward(), Error::DelegateInvalidCompatibility);
  });
}

}  // namespace
}  // namespace tare::test
