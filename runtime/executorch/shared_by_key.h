#pragma once

#include <map>
#include <memory>
#include <vector>

namespace tare::executorch_host {

// Finds objects that payloads share. It does not own them: each lives as long as some payload uses it.
template <typename Key, typename Object>
class SharedByKey {
 public:
  template <typename Make>
  std::shared_ptr<Object> FindOrMake(const Key& key, const Make& make) {
    std::erase_if(objects_, [](const auto& item) { return item.second.expired(); });
    std::shared_ptr<Object> object = objects_[key].lock();
    if (object == nullptr) objects_[key] = object = make();
    return object;
  }

  std::shared_ptr<Object> Find(const Key& key) const {
    const auto found = objects_.find(key);
    return found != objects_.end() ? found->second.lock() : nullptr;
  }

  // In order of key.
  std::vector<std::shared_ptr<Object>> All() const {
    std::vector<std::shared_ptr<Object>> all;
    for (const auto& [key, weak] : objects_) {
      if (std::shared_ptr<Object> object = weak.lock()) all.push_back(std::move(object));
    }
    return all;
  }

 private:
  std::map<Key, std::weak_ptr<Object>> objects_;
};

}  // namespace tare::executorch_host
