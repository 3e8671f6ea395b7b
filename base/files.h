// Functions for paths and small files. They never throw on an I/O error or leave a descriptor open.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tfguard {

class FileDescriptor {
 public:
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  // Never blocks, even if `path` turns out to be a pipe.
  static FileDescriptor open_for_reading(const std::string& path);

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// Returns at most `limit` bytes from the start of the file. On failure, errno holds the reason.
std::optional<std::string> read_file(const std::string& path, size_t limit = size_t{16} << 20);

// Returns whether writing a file of this size would raise SIGXFSZ.
bool exceeds_file_limit(uint64_t bytes);

// Replaces the file, and never raises SIGXFSZ. Returns 0 or an errno value.
int write_file(const std::string& path, std::string_view content, unsigned mode);

// Waits a second for a pipe that is full. After that it does not wait again until a write succeeds.
// Returns 0 or an errno value, and allocates nothing.
int write_unless_stuck(int file, std::string_view text);

// Returns the sorted names in the folder, without "." and "..". If the folder cannot be read, the
// list is empty and `error` receives the errno value.
std::vector<std::string> list_folder(const std::string& folder, int* error = nullptr);

// Returns the path with symlinks resolved, or an empty string if the file does not exist.
std::string real_path(const std::string& path);
// An empty path stays empty.
std::string absolute_path(const std::string& path);
std::string working_folder();
std::string this_executable();
std::string host_name();

bool is_folder(const std::string& path);
bool is_pipe(const std::string& path);
// Returns 0 if the file does not exist.
uint64_t file_size(const std::string& path);
bool is_readable(const std::string& path);
// Returns whether the path exists. A dangling symlink counts as present.
bool is_present(const std::string& path);
// Returns why the file is not readable, as a phrase to put after its name: "does not exist".
std::string why_unreadable(const std::string& path);
bool is_same_file(const std::string& a, const std::string& b);

std::string_view file_name(std::string_view path);
std::string folder_of(std::string_view path);

// Keeps empty fields. An empty text gives an empty list.
std::vector<std::string> split(std::string_view text, std::string_view separators);

std::string trimmed(std::string_view text);
// Converts only ASCII letters, so the result does not depend on the job's locale.
std::string lower_case(std::string text);

std::string errno_text(int error);

}  // namespace tfguard
