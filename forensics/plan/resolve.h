// The loader's model on paper: which file each library comes from once other files are on offer.
#pragma once

#include <functional>

#include "forensics/facts/facts.h"
#include "forensics/knowledge/library_sets.h"

namespace tfguard {

using Offers = std::vector<OfferedLibrary>;

// Returns every file that the facts mention, and that the loader could take instead of another.
Offers known_offers(Facts facts);

// Returns whether the family is cuBLAS, cuDNN or a part of one.
bool has_parts(Family family);
// Returns the other files of the same cuBLAS or cuDNN in the folder of `file`. Whatever made one
// file of the family lose does the same to the others, also to those that load later.
std::vector<std::string> parts_beside(const Facts& facts, const std::string& file);

// Returns the files of the set, under the names by which the job asks for them.
Offers offers_of(const Facts& facts, const LibrarySet& set,
                 const std::function<std::string(const std::string& name)>& folder_for);

// Resolves every library again, with these files first among those that `rule` finds. They
// overwrite the files below `home`.
void resolve(Facts& facts, const Offers& offers, SearchSource rule, const std::string& home = "");

// `is_gone` gets the name and the path of a library. The path is empty if it was not found. Also
// removes the library's GPU code, and every failure that is about it.
void forget_libraries(Facts& facts,
                      const std::function<bool(const std::string&, const std::string&)>& is_gone);

void assume_driver(Facts& facts, const Version& cuda);

bool loses_to_ld_library_path(SearchSource rule);

}  // namespace tfguard
