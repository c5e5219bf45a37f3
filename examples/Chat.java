// Chats with a language model, a line at a time, printing each reply as it comes. If MODEL does not exist, it is
// first imported from SOURCE, a Hugging Face folder or a GGUF file.
//
//   java -cp build/lib/tare.jar -Djava.library.path=build/lib examples/Chat.java MODEL.tare [SOURCE]

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import tare.ChatMessage;
import tare.ChatOptions;
import tare.Generation;
import tare.Tare;
import tare.TareContext;
import tare.TareException;
import tare.Text;

public class Chat {
  private static final int MAX_REPLY_TOKENS = 256;

  public static void main(String[] arguments) {
    if (arguments.length != 1 && arguments.length != 2) {
      System.err.println("usage: Chat MODEL.tare [SOURCE]");
      System.exit(2);
    }
    String model = arguments[0];
    try (TareContext context = new TareContext()) {
      if (arguments.length == 2 && !new File(model).exists()) Tare.importModel(context, arguments[1], model);
      try (Text text = new Text(context, model)) {
        converse(text);
      }
    } catch (TareException error) {
      System.err.println(error.getMessage());
      System.exit(1);
    }
  }

  private static void converse(Text text) {
    ChatOptions options = new ChatOptions();
    options.maxTokens = MAX_REPLY_TOKENS;
    options.replyRoom = MAX_REPLY_TOKENS; // the oldest turns give way when the context is full
    List<ChatMessage> messages = new ArrayList<>();
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      messages.add(ChatMessage.user(lines.nextLine()));
      Generation reply = text.chat(messages, options, Chat::print);
      messages.add(ChatMessage.assistant(reply.text));
      System.out.println();
    }
  }

  private static boolean print(String piece) {
    System.out.print(piece);
    return !System.out.checkError(); // which flushes
  }
}
