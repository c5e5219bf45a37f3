// The native methods of Text that turn text into tokens and back.

#include "runtime/java/jni/call.h"

namespace tare::jni {

TARE_NATIVE(jbyteArray, encode, jlong text, jbyteArray arguments) {
  return Answer(env, [&] {
    ParcelReader in(env, arguments);
    const tare_string string = in.String();
    unsigned flags = in.Flag(TARE_ENCODE_START);
    flags |= in.Flag(TARE_ENCODE_SPECIAL);
    tare_tokens tokens{};
    Check(tare_text_encode(As<tare_text>(text), string, flags, &tokens));
    return Parcel(tokens);
  });
}

TARE_NATIVE(jbyteArray, decode, jlong text, jintArray tokens) {
  return Answer(env, [&] {
    tare_string string{};
    Check(tare_text_decode(As<tare_text>(text), Tokens(env, tokens).get(), &string));
    return Parcel(string);
  });
}

TARE_NATIVE(jbyteArray, tokenBytes, jlong text, jint token) {
  return Answer(env, [&] {
    tare_string bytes{};
    Check(tare_text_token_bytes(As<tare_text>(text), token, &bytes));
    return Parcel(bytes);
  });
}

TARE_NATIVE(jbyteArray, encodeChat, jlong text, jbyteArray arguments) {
  return Answer(env, [&] {
    ParcelReader in(env, arguments);
    std::vector<tare_string> fields;
    const std::vector<tare_message> messages = in.List([&] {
      const tare_message message{.role = in.Name(), .content = in.String()};
      fields.push_back(in.String());
      return message;
    });
    const tare_chat_options options{.struct_size = sizeof(options),
                                    .tools = in.String(),
                                    .variables = in.String(),
                                    .message_fields = fields.data(),
                                    .end = in.Long(),
                                    .reply_room = in.Size()};
    const tare_chat* chat = nullptr;
    Check(tare_text_encode_chat_with_options(As<tare_text>(text), messages.data(), messages.size(), &options, &chat));
    return Parcel(chat->tokens, chat->dropped_messages);
  });
}

}  // namespace tare::jni
