// The CUDA side of scripts/gpu-check.
//   gpu_check devices            the PCI address and UUID of each CUDA device, in CUDA's order
//   gpu_check allreduce BYTES... two processes sum buffers of these sizes with NCCL, and check the sums
#include <cuda_runtime.h>
#include <nccl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

[[noreturn]] void die(const char* step, const char* why) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s: %s\n", step, why);
  _exit(1);
}

void check(cudaError_t status, const char* step) {
  if (status != cudaSuccess) die(step, cudaGetErrorString(status));
}

void check(ncclResult_t status, const char* step) {
  if (status != ncclSuccess) die(step, ncclGetErrorString(status));
}

int device_count() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  return count;
}

void list_devices() {
  for (int device = 0; device < device_count(); ++device) {
    cudaDeviceProp about{};
    check(cudaGetDeviceProperties(&about, device), "cudaGetDeviceProperties");
    std::printf("%04x:%02x:%02x.0 GPU", about.pciDomainID, about.pciBusID, about.pciDeviceID);
    for (int i = 0; i < 16; ++i) {
      const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
      std::printf("%s%02x", starts_group ? "-" : "", static_cast<unsigned char>(about.uuid.bytes[i]));
    }
    std::printf("\n");
  }
}

ncclComm_t join(int rank, const int (&channel)[2]) {
  // NCCL refuses two ranks on one GPU unless they seem to be on two hosts. They then talk over sockets.
  if (device_count() == 1) setenv("NCCL_HOSTID", rank == 0 ? "gpu-check-0" : "gpu-check-1", 1);
  check(cudaSetDevice(rank % device_count()), "cudaSetDevice");
  ncclUniqueId id;
  if (rank == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  const auto passed = rank == 0 ? write(channel[1], &id, sizeof id) : read(channel[0], &id, sizeof id);
  if (passed != static_cast<ssize_t>(sizeof id)) die("passing the id", "the other rank has gone");
  ncclComm_t communicator = nullptr;
  check(ncclCommInitRank(&communicator, 2, id, rank), "ncclCommInitRank");
  return communicator;
}

void sum(ncclComm_t communicator, int rank, std::size_t bytes) {
  std::vector<float> values(bytes / sizeof(float), static_cast<float>(rank + 1));
  float* buffer = nullptr;
  check(cudaMalloc(&buffer, bytes), "cudaMalloc");
  check(cudaMemcpy(buffer, values.data(), bytes, cudaMemcpyHostToDevice), "cudaMemcpy");
  check(ncclAllReduce(buffer, buffer, values.size(), ncclFloat, ncclSum, communicator, nullptr), "ncclAllReduce");
  check(cudaMemcpy(values.data(), buffer, bytes, cudaMemcpyDeviceToHost), "cudaMemcpy");
  check(cudaFree(buffer), "cudaFree");
  if (!std::all_of(values.begin(), values.end(), [](float value) { return value == 3; })) die("allreduce", "wrong sum");
}

int run_two_ranks(const std::vector<std::string>& sizes) {
  int channel[2];
  if (pipe(channel) != 0) die("pipe", "failed");
  const pid_t child = fork();  // before any use of CUDA, which does not survive it
  if (child < 0) die("fork", "failed");
  const int rank = child == 0 ? 1 : 0;
  if (rank == 1) prctl(PR_SET_PDEATHSIG, SIGKILL);
  close(channel[rank]);
  const ncclComm_t communicator = join(rank, channel);
  for (const auto& size : sizes) sum(communicator, rank, std::stoul(size));
  check(ncclCommDestroy(communicator), "ncclCommDestroy");
  int status = 0;
  return rank == 1 || (waitpid(child, &status, 0) == child && status == 0) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string command = argc > 1 ? argv[1] : "";
  if (command == "allreduce") return run_two_ranks({argv + 2, argv + argc});
  if (command != "devices") die("usage", "gpu_check devices | gpu_check allreduce BYTES...");
  list_devices();
}
