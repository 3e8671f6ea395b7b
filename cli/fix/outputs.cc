#include "cli/fix/outputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace tfguard {
namespace {

constexpr const char* kRedirectScript =
#include "cli/fix/redirect_script.inc"
    ;

constexpr const char* kImage = "condaforge/miniforge3";
constexpr const char* kPrefixInImage = "/opt/env";

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
  return text;
}

// conda's records are the same whichever tool has written them. A mirror's address can hold a
// password, and a container could not reach it.
std::string conda_lock(const std::string& prefix) {
  std::string lock = "@EXPLICIT\n";
  const std::string folder = prefix + "/conda-meta/";
  for (const std::string& name : list_folder(folder)) {
    if (!name.ends_with(".json")) continue;
    const auto record = nlohmann::json::parse(read_file(folder + name, SIZE_MAX).value_or(""));
    lock += fmt::format("https://conda.anaconda.org/conda-forge/{}/{}#{}\n",
                        record.at("subdir").get<std::string>(), record.at("fn").get<std::string>(),
                        record.value("md5", ""));
  }
  return lock;
}

std::string pip_lock(const Recipe& recipe, const Installer& installer) {
  std::vector<std::string> lines;
  for (size_t i = 0; i + 1 < recipe.index.size(); i += 2)
    lines.push_back(recipe.index[i] + " " + recipe.index[i + 1]);
  for (const std::string& line : installer.frozen()) lines.push_back(line);
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace

std::string activation_for(const Recipe& recipe, const std::string& prefix) {
  std::string lines = "export PYTHONNOUSERSITE=1\n";
  for (const Action& action : recipe.variables) {
    const std::string line = fix_for({}, {{action}}).text;
    lines +=
        replaced(replaced(line, "\"$HOME\"", "~"), recipe.planned_prefix, shell_quoted(prefix)) +
        "\n";
  }
  return lines + "hash -r\n";
}

void link_repository(const Workshop& shop, const Recipe& recipe, const std::string& folder) {
  // Python would run a further line of this file.
  if (has_any(folder, {"\n", "\r"})) return;
  shop.write(recipe.site_packages("env") + "/tfguard_job.pth", folder + "\n");
}

void install_redirect(const Workshop& shop, const Recipe& recipe) {
  for (const std::string& folder : {recipe.site_packages("env"), std::string("redirect")}) {
    shop.write(folder + "/tfguard_redirect.py", kRedirectScript);
    shop.write(folder + "/tfguard_redirect.pth", "import tfguard_redirect\n");
  }
}

void write_locks(const Workshop& shop, const Recipe& recipe, const Installer& installer) {
  shop.write("conda.lock", conda_lock(shop.prefix()));
  shop.write("requirements.lock", pip_lock(recipe, installer));
  // The user may have added to these two.
  if (is_present(shop.folder() + "/Dockerfile")) return;
  const bool redirects = recipe.route == FixRoute::kCompat;
  std::vector<std::string> commands = {
      fmt::format("conda create --yes -p {} --file /opt/conda.lock", kPrefixInImage),
      fmt::format("{}/bin/python -m pip install --no-cache-dir --no-deps -r /opt/requirements.lock",
                  kPrefixInImage),
      "conda clean --all --yes"};
  if (redirects) commands.push_back("cp /opt/redirect/* " + recipe.site_packages(kPrefixInImage));
  shop.write("activate.image", activation_for(recipe, kPrefixInImage));
  shop.write(
      "Dockerfile",
      fmt::format("FROM {}\nCOPY conda.lock requirements.lock activate.image /opt/\n{}RUN {}\n"
                  "ENTRYPOINT [\"sh\", \"-c\", \". /opt/activate.image && exec \\\"$@\\\"\", "
                  "\"sh\"]\nCMD [\"python\"]\n",
                  kImage, redirects ? "COPY redirect /opt/redirect\n" : "",
                  fmt::join(commands, " && \\\n    ")));
  shop.write(
      "apptainer.def",
      fmt::format("Bootstrap: docker\nFrom: {}\n\n%files\n    conda.lock /opt/\n    "
                  "requirements.lock /opt/\n    activate.image /opt/\n{}\n"
                  "%post\n    export PATH=/opt/conda/bin:$PATH\n    {}\n\n%environment\n    . "
                  "/opt/activate.image\n",
                  kImage, redirects ? "    redirect /opt/\n" : "", fmt::join(commands, "\n    ")));
}

}  // namespace tfguard
